"""Upstream's manylinux image, made from its Dockerfile once for each set of inputs."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from workbench.adapters.host.containers import Engine
from workbench.adapters.sources.remotes import find_revision
from workbench.adapters.sources.spec import parse_source
from workbench.adapters.sources.tree import File, Tree
from workbench.adapters.upstream.releases import PLUGIN_REPOSITORY
from workbench.base.errors import BadInput, NotReady
from workbench.base.process import Console, Step
from workbench.base.redaction import without_credentials
from workbench.base.settings import Home
from workbench.base.storage import digest, locked
from workbench.base.vocabulary import StageName
from workbench.engine.recipe.model import Recipe

DOCKERFILE = "docker/manylinux/Dockerfile.jax-manylinux_2_28-therock"


@dataclass
class ImageRecipe:
    files: dict[str, File]
    arguments: dict[str, str]

    @property
    def tag(self) -> str:
        arguments = {name: without_credentials(value) for name, value in self.arguments.items()}
        return f"localhost/workbench-manylinux:{digest(self.files, arguments)[:16]}"


def manylinux_recipe(home: Home, recipe: Recipe) -> ImageRecipe:
    """Return the image's inputs. Only what the Dockerfile copies is one, so most commits need no new image."""
    spec = parse_source(recipe.image_source or "HEAD")
    repository, commit = find_revision(home, spec.repo or PLUGIN_REPOSITORY, spec.ref or "HEAD")
    tree = Tree(repository, commit)
    dockerfile = tree.read(DOCKERFILE)
    if dockerfile is None:
        raise BadInput(f"{repository.name} at {commit[:10]} has no {DOCKERFILE}.", "Give --image-source a later one.")
    if recipe.rocm and not recipe.rocm_request.is_sdk:
        raise BadInput("The manylinux image takes its ROCm from pip.", "Give --rocm pip:VERSION, or leave it out.")
    return ImageRecipe(_copied_files(tree, dockerfile), _build_arguments(recipe, dockerfile))


def _copied_files(tree: Tree, dockerfile: str) -> dict[str, File]:
    lines = re.findall(r"^(?:COPY|ADD)\s+(?!--from)(.*)\s+\S+\s*$", dockerfile, re.MULTILINE)
    copied = [Path(word) for line in lines for word in line.split() if not word.startswith("--")]
    paths = [path for path in tree.entries if any(Path(path).is_relative_to(source) for source in copied)]
    return {path: file for path in (DOCKERFILE, *paths) if (file := tree.file(path))}


def _build_arguments(recipe: Recipe, dockerfile: str) -> dict[str, str]:
    wanted = {
        "THEROCK_INDEX_URL": recipe.rocm_index_url or recipe.rocm_find_links,
        "THEROCK_VERSION": recipe.rocm.removeprefix("pip:"),
        # With every device, one image serves all targets.
        "GFX_ARCH": "device-all",
    }
    declared = re.findall(r"^ARG\s+(\w+)", dockerfile, re.MULTILINE)
    return {name: value for name, value in wanted.items() if value and name in declared}


def make_image(home: Home, engine: Engine, image: ImageRecipe, console: Console) -> None:
    with locked(home.locks / f"image-{digest(image.tag)}"), tempfile.TemporaryDirectory() as context:
        if engine.image_id(image.tag):
            return
        for path, file in image.files.items():
            Path(context, path).parent.mkdir(parents=True, exist_ok=True)
            Path(context, path).write_bytes(file.content)
            Path(context, path).chmod(0o755 if file.mode == "100755" else 0o644)
        console.say(f"Making {image.tag}. Upstream's Dockerfile compiles LLVM, which takes long, once.")
        arguments = [f"--build-arg={name}={value}" for name, value in image.arguments.items()]
        argv = [*engine.argv, "build", f"--file={DOCKERFILE}", f"--tag={image.tag}", *arguments, "."]
        if console.run(Step(StageName.SOURCES, context, argv)) != 0:
            raise NotReady("The manylinux image could not be made.", "The log has the engine's reason.")
