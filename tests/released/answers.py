"""What docs/reference.md promises of each command's JSON, and whether an answer keeps that promise."""

TEXT, NUMBER, SWITCH = "<text>", "<number>", "<true or false>"
# Programs branch on these, so even a shape keeps their values.
_VOCABULARY = ("status", "origin", "kind", "exit_code", "edited")


def shape(value):
    """The value with its texts and numbers blanked out, and one of each sort of item in its lists."""
    if isinstance(value, dict):
        return {name: item if name in _VOCABULARY else shape(item) for name, item in value.items()}
    if isinstance(value, list):
        shapes = [shape(item) for item in value]
        return [item for index, item in enumerate(shapes) if item not in shapes[:index]]
    return {str: TEXT, int: NUMBER, float: NUMBER, bool: SWITCH}.get(type(value))


def fields(names="", **nested):
    """A function that keeps only these fields of an object, or of each object in a list."""

    def keep(value):
        if isinstance(value, list):
            return [keep(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {name: value[name] for name in names.split()}
        return kept | {name: part(value[name]) for name, part in nested.items()}

    return keep


def each_value(part):
    return lambda table: {name: part(value) for name, value in table.items()}


SOURCES = each_value(fields("repo commit tree edited"))
WHEELS = fields("kind file sha256 origin")
CHECKS = fields("id level message fix")
FINDINGS = fields("id line cause fix text confirmed")
_RECORD_PARTS = {
    "sources": SOURCES,
    "stages": fields("name status seconds"),
    "wheels": WHEELS,
    "env": fields("name python"),
    "tests": fields("backend passed failed skipped crashed timed_out flaky errors known_failed not_run"),
    "command": fields(
        "argv exit_code timed_out",
        training=fields("steps warm_up median_seconds quartiles median_tflops last_loss nan_step"),
    ),
    "build": fields("actions_run cache_hits remote_cache_hits bazel_seconds critical_path_seconds slowest_actions"),
    "findings": FINDINGS,
    "error": fields("message fix"),
}
_RECORD_FIELDS = "id recipe until folder status study warnings waiting_for"
RECORD = fields(_RECORD_FIELDS, **_RECORD_PARTS)
CELLS = fields(f"{_RECORD_FIELDS} cell", **_RECORD_PARTS)
BISECTION = fields(
    "id status builds",
    culprit=fields("source commit is_lost"),
    candidates=fields("source commit"),
    steps=fields("run why verdict dropped"),
)
PROMISED = {
    **dict.fromkeys(("run", "rerun", "wait", "show", "cancel", "runs"), RECORD),
    **dict.fromkeys(("bisect", "bisection"), BISECTION),
    **dict.fromkeys(("matrix", "grid"), CELLS),
    "practice": fields("recipe jax xla"),
    "commits": fields("commit date author subject", xla=fields("repo commit")),
    "plan": fields(
        "layout targets",
        sources=SOURCES,
        wheels=fields("kind origin layout", sources=SOURCES),
        checks=CHECKS,
        steps=fields("stage cwd argv", env=fields()),
    ),
    "logs": fields("file lines"),
    "explain": fields(findings=FINDINGS),
    "results": fields(tests=fields("id outcome seconds message output attempts", command=shape), evidence=fields()),
    "compare": fields("newly_failing fixed newly_skipped slower", differences=fields(), commands=fields()),
    "report": fields("markdown"),
    "verify": fields("name problems restored", wheels=WHEELS),
    "hlo": lambda answer: fields("module pass file" if isinstance(answer, list) else "diff")(answer),
    "export": fields(
        "status python rocm targets warnings",
        sources=each_value(fields("commit")),
        wheels=fields("kind name version file sha256 fits"),
    ),
    "gpus": fields("targets notes rocm", gpus=fields("index target name integrated"), problem=fields("id message fix")),
    "doctor": fields(checks=CHECKS),
    "wheels": fields("kind name file sha256 size made_from run last_used envs"),
    "envs": fields("name python", wheels=WHEELS, previous=WHEELS),
    "switch": fields("name", wheels=WHEELS),
    "inspect": fields("name version targets needs debug_info"),
    "gc": fields("limit size freed dry_run", remove=fields("what size last_used")),
}


def promised_part(command, answer):
    if isinstance(answer, dict) and set(answer) <= {"error", "checks"} and "error" in answer:
        checks = {"checks": CHECKS} if "checks" in answer else {}
        return fields(error=fields("message fix exit_code"), **checks)(answer)
    return PROMISED[command](answer)


def differences(promised, actual, *, is_shape, path="$"):
    """Each place where `actual` falls short of `promised`. It may have more fields."""
    if isinstance(promised, dict) and isinstance(actual, dict):
        for name, part in promised.items():
            if name in actual:
                yield from differences(part, actual[name], is_shape=is_shape, path=f"{path}.{name}")
            else:
                yield f"{path}.{name} is missing"
    elif isinstance(promised, list) and isinstance(actual, list):
        yield from (_missing_shapes if is_shape else _changed_items)(promised, actual, path)
    elif not _is_same(promised, actual, is_shape):
        yield f"{path} was {promised!r}, and is {actual!r}"


def _is_same(promised, actual, is_shape):
    if promised in (TEXT, NUMBER, SWITCH):
        return promised == shape(actual)
    # In a shape, a null only says that the field is there: another machine may have a value for it.
    return (is_shape and promised is None) or (promised == actual and shape(promised) == shape(actual))


def _changed_items(promised, actual, path):
    if len(promised) != len(actual):
        yield f"{path} had {len(promised)} items, and has {len(actual)}"
    for index, (old, new) in enumerate(zip(promised, actual, strict=False)):
        yield from differences(old, new, is_shape=False, path=f"{path}[{index}]")


def _missing_shapes(promised, actual, path):
    # Whether a run has warnings depends on the machine, such as on its free disk.
    if path.endswith(".warnings") and not actual:
        return
    for sort in promised:
        tries = [list(differences(sort, item, is_shape=True, path=f"{path}[]")) for item in actual]
        yield from min(tries, key=len, default=[f"{path} is empty"])
