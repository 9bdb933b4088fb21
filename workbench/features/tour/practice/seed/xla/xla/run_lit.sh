#!/bin/sh
# run_lit.sh FILE TOOL... does what lit and FileCheck do: it runs the file's RUN line, and looks for its CHECK lines.
file=$1
shift
for tool; do PATH=$PWD/$(dirname "$tool"):$PATH; done
command=$(sed -n 's|^// RUN: ||p' "$file" | sed "s|%s|$file|; s/| *FileCheck.*//")
output=$(sh -c "$command") || exit 1
echo "$output"
grep -n '^// CHECK: ' "$file" | while IFS=: read -r line _ expected; do
  if ! echo "$output" | grep -qxF -- "${expected# }"; then
    echo "$file:$line: error: CHECK: expected string not found in input:$expected"
    exit 1
  fi
done
