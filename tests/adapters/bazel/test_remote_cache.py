from workbench.adapters.bazel.remote_cache import remote_cache_options
from workbench.base.settings import Home


def test_a_host_name_that_cannot_be_encoded_is_a_cache_that_is_down(home):
    home.settings_file.write_text('remote_cache = "http://cache..invalid/bazel"')
    checks = []
    assert remote_cache_options(Home(home.root), checks, try_it=True) == []
    assert "is down (that is no host name)" in checks[0].message
