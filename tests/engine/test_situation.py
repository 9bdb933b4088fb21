from workbench.adapters.logs.rules import Trait
from workbench.adapters.logs.situation import Situation
from workbench.engine.runs.situation import with_nan_check


def test_xlas_nan_check_is_named_only_where_the_plugin_has_it(tmp_path):
    plugin = tmp_path / "jax_plugins/xla_rocm7/xla_rocm_plugin.so"
    plugin.parent.mkdir(parents=True)
    for content, trait in ((b"", Trait.NO_NAN_CHECK), (b"\0xla_gpu_detect_nan\0", Trait.NAN_CHECK)):
        plugin.write_bytes(content)
        assert with_nan_check(Situation(), tmp_path).traits == {trait}
    assert Trait.NO_NAN_CHECK in with_nan_check(Situation(frozenset([Trait.CPU])), tmp_path).traits
