"""The user's own MaxText YAML: reading it with the files that it builds on, and keeping a copy of them all."""

import json
import posixpath
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from workbench.adapters.upstream.bzlmod import Read
from workbench.base.errors import BadInput
from workbench.base.preview import current_preview
from workbench.base.settings import Home
from workbench.base.storage import digest, write_atomically
from workbench.base.typed_files import expand_path, read_typed_text

_BASE = "base_config"
_TOKEN = "hf_access_token"
# MaxText takes a file for its config only if the name ends in .yml.
_FIRST_FILE = "config.yml"
_MOST_FILES = 20
_IN_A_KEY = "while scanning a simple key"
_HOW_TO_WRITE = "Write each setting on a line of its own, as 'key: value', and indent with spaces."


@dataclass
class OwnConfig:
    # The text of each file of the copy, by its name there.
    files: dict[str, str] = field(default_factory=dict)
    # The settings at the top level of those files and of their bases. A list or a table has an empty value.
    settings: dict[str, str] = field(default_factory=dict)
    # Whether the last base is one of MaxText's own files.
    builds_on_maxtext: bool = False
    # It is left out of the copy, since no stored file may hold a secret.
    token: str = ""

    @property
    def identity(self) -> str:
        return digest(self.files)[:16]

    def keep(self, home: Home) -> Path:
        """Return the copy's first file. It is seen inside containers, and does not change while a run waits."""
        folder = home.data / "maxtext-configs" / self.identity
        for name, text in self.files.items():
            if not (folder / name).exists() and not current_preview():
                write_atomically(folder / name, text.encode())
        return folder / _FIRST_FILE


class _Yaml:
    """One file. Its text is edited in place, so that MaxText reads every other value exactly as it was written."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        # A page that was copied from a browser has these, and YAML takes them for letters.
        self._text = text.replace("\xa0", " ")
        self._nodes = self._top_level()
        self.settings = {key: _as_text(node) for key, node in self._nodes.items()}

    def _top_level(self) -> dict[str, yaml.Node]:
        document = self._document()
        if not isinstance(document, yaml.MappingNode):
            raise BadInput(f"{self._name} has no MaxText settings.", _HOW_TO_WRITE)
        nodes: dict[str, yaml.Node] = {}
        for key, value in document.value:
            if _as_text(key) in nodes:
                raise BadInput(f"{self._place(key.start_mark)}: '{_as_text(key)}' is given twice.", "Keep one.")
            nodes[_as_text(key)] = value
        return nodes

    def _document(self) -> yaml.Node | None:
        try:
            document: yaml.Node | None = yaml.compose(self._text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            if error.context == _IN_A_KEY:
                # YAML notices that only on a later line.
                message = f"{self._place(error.context_mark)}: a setting's name needs a colon and a space after it."
                raise BadInput(message, _HOW_TO_WRITE) from None
            raise BadInput(f"{self._place(error.problem_mark)}: {error.problem}.", _HOW_TO_WRITE) from None
        except yaml.YAMLError:
            raise BadInput(f"{self._name} has a control character.", "Save it as plain text.") from None
        except RecursionError:
            raise BadInput(f"{self._name} is nested too deeply.", _HOW_TO_WRITE) from None
        return document

    def _place(self, mark: yaml.Mark | None) -> str:
        return f"{self._name}, line {mark.line + 1}" if mark else self._name

    def place_of(self, key: str) -> str:
        return self._place(self._nodes[key].start_mark)

    def text_with(self, changes: dict[str, str]) -> str:
        text = self._text
        # From the end, so that the places of the other values stay as they are.
        for key, node in reversed(self._nodes.items()):
            if key in changes:
                text = text[: node.start_mark.index] + json.dumps(changes[key]) + text[node.end_mark.index :]
        return text


def _as_text(node: yaml.Node) -> str:
    is_plain_value = isinstance(node, yaml.ScalarNode) and not node.tag.endswith(":null")
    return str(node.value) if is_plain_value else ""


def read_own_config(path: Path, read_maxtexts: Read, model_name: str = "") -> OwnConfig:
    """Read a config and its bases. `read_maxtexts` reads a file in MaxText's own folder of configs.

    `model_name` is the one from the command line, which wins over the config's.
    """
    config = OwnConfig()
    _add_with_bases(config, path, _FIRST_FILE, read_maxtexts)
    model = f"models/{(model_name or config.settings.get('model_name', 'default')).replace('-Instruct', '')}.yml"
    # MaxText looks for a model in these two places before it takes its own.
    for folder in (path.parent, path.parent.parent):
        if ".." not in model and (folder / model).is_file():
            config.files[model] = _Yaml(str(folder / model), read_typed_text(folder / model)).text_with({})
            break
    return config


def _add_with_bases(config: OwnConfig, path: Path, name: str, read_maxtexts: Read) -> None:
    file = _Yaml(str(path), read_typed_text(path))
    config.settings = file.settings | config.settings
    changes = {}
    if token := file.settings.get(_TOKEN):
        config.token = config.token or token
        changes[_TOKEN] = ""
    base = file.settings.get(_BASE)
    own_base = Path(expand_path(base or "", path.parent))
    if base is not None and own_base.is_file():
        changes[_BASE] = f"base-{len(config.files) + 1}.yml"
    config.files[name] = file.text_with(changes)

    if len(config.files) > _MOST_FILES:
        raise BadInput(f"{file.place_of(_BASE)}: these configs are each other's {_BASE}.", "Let one name base.yml.")
    if _BASE in changes:
        _add_with_bases(config, own_base, changes[_BASE], read_maxtexts)
    elif base is not None and not _add_maxtexts_settings(config, base, read_maxtexts):
        message = f"{file.place_of(_BASE)}: there is no '{base}', neither beside this file nor among MaxText's configs."
        raise BadInput(message, f"Correct {_BASE}. MaxText's usual one is base.yml.")


def _add_maxtexts_settings(config: OwnConfig, name: str, read_maxtexts: Read) -> bool:
    """Add the settings of a base that comes with MaxText, and return whether it has one of that name."""
    if not name.endswith(".yml") or (text := read_maxtexts(posixpath.normpath(name))) is None:
        return False
    config.builds_on_maxtext = True
    # The longest file by far has only defaults, on which no check depends.
    if name != "base.yml":
        settings = _Yaml(name, text).settings
        config.settings = settings | config.settings
        if base := settings.get(_BASE):
            beside = posixpath.join(posixpath.dirname(name), base)
            return any(_add_maxtexts_settings(config, each, read_maxtexts) for each in (beside, base))
    return True
