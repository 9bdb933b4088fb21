def cc_library(**settings):
    native.cc_library(**settings)

def cc_binary(**settings):
    native.cc_binary(**settings)

def cc_toolchain(**settings):
    native.cc_toolchain(**settings)

def cc_toolchain_suite(**settings):
    native.cc_toolchain_suite(**settings)
