# Runs a program, prints its native stacks if it crashes or gets SIGPWR, and exits as a shell would.
set pagination off
set confirm off
set width 0
set auto-load python-scripts off
set print thread-events off
set print inferior-events off
set disable-randomization off
set backtrace limit 80
# gdb takes five seconds to demangle all of jaxlib's names. c++filt does only those that are printed.
shell command -v c++filt >/dev/null
if $_shell_exitcode == 0
  set demangle-style none
end
handle all nostop noprint pass
handle SIGINT nostop noprint pass
handle SIGSEGV SIGABRT SIGBUS SIGFPE SIGILL stop print pass
handle SIGPWR stop print nopass
set $crashed = 0
run
while $_isvoid($_exitcode) && $_isvoid($_exitsignal)
  if $_siginfo.si_signo == 30
    echo \n--- native stacks ---\n
    pipe thread apply all -ascending -c backtrace 40 | c++filt --no-params 2>/dev/null || cat
  else
    # Python's own handler prints its stack and raises the signal again. gdb can lose the threads of a dying process.
    if $crashed
      quit 128 + $_siginfo.si_signo
    end
    set $crashed = 1
    echo \n--- native backtrace ---\n
    pipe backtrace | c++filt --no-params 2>/dev/null || cat
  end
  continue
end
if $_isvoid($_exitcode)
  quit 128 + $_exitsignal
end
quit $_exitcode
