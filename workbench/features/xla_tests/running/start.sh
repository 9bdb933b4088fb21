#!/bin/sh
# Every test is started through this script, by Bazel's --run_under or without Bazel. settings.sh holds the run's choices.
here=${0%/*}
label=//${TEST_TARGET#*//}

# This argument is there only to put the run's choices into Bazel's key for the result.
for word; do
  shift
  case $word in --workbench-choices=*) ;; *) set -- "$@" "$word" ;; esac
done

# A container relays the two streams apart, which would move a log line away from its case.
exec 2>&1

# With these notes, the test can be started again without Bazel.
if [ -z "$WORKBENCH_WITHOUT_BAZEL" ]; then
  notes=$here/started/${label#//}
  mkdir -p "${notes%/*}"
  env -0 >"$notes.env"
  printf '%s\0' "$PWD" "$@" >"$notes.argv"
fi

. "$here/settings.sh"
cases=${WORKBENCH_CASES:-$cases}

# ROCR's mask counts first. lit hands on only CUDA's, which must then name the card by itself.
show_gpus() {
  if [ "$is_gtest" ]; then
    export ROCR_VISIBLE_DEVICES="$1" HIP_VISIBLE_DEVICES="$2" CUDA_VISIBLE_DEVICES="$2"
  else
    export HIP_VISIBLE_DEVICES="$1" CUDA_VISIBLE_DEVICES="$1"
  fi
}

# The lock lasts for as long as the test does.
take_one_gpu() {
  while :; do
    for device in $devices; do
      exec 9>"$here/gpu-$device.lock"
      flock -n 9
      [ $? -ne 1 ] && show_gpus "$device" 0 && return
    done
    sleep 0.2
  done
}

case $gpus in
  one) take_one_gpu ;;
  all) show_gpus "$all_devices" "$all_positions" ;;
  *) export HIP_VISIBLE_DEVICES=-1 CUDA_VISIBLE_DEVICES=-1 ;;
esac

# googletest's filter can't say "and", or "all but these thousand", so then the cases are listed and chosen here.
if [ "$is_gtest" ] && [ -n "$condition$WORKBENCH_DONE" ]; then
  listing=$(XML_OUTPUT_FILE= "$@" --gtest_list_tests --gtest_output= --gtest_filter="${cases:-*}") || exit
  cases=$(printf '%s\n' "$listing" | awk -v label="$label" '
    BEGIN { done = ENVIRON["WORKBENCH_DONE"]; while (done != "" && (getline name < done) > 0) is_done[name] = 1 }
    /^[^ ]+\.( |$)/ { suite = $1 }
    /^  [^ ]/ && suite != "" {
      id = tolower(label "::" suite $1)
      if (((suite $1) in is_done) || !('"${condition:-1}"')) next
      # The kernel limits the length of one argument.
      if ((size += length(suite $1) + 1) > 100000) { print "workbench: more cases are left" > "/dev/stderr"; exit }
      printf "%s:", suite $1
    }') || exit
  cases=${cases:--*}
fi
[ "$is_gtest" ] && [ "$cases" ] && set -- "$@" --gtest_filter="$cases"

start "$@"
