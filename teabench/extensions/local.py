"""Plugin files, and the modules beside them, which they can import as a script imports its neighbours."""

import importlib.util
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from teabench.errors import TeabenchError
from teabench.extensions import source
from teabench.extensions.libraries import is_library
from teabench.extensions.named_files import named_files


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Compiled afresh: Python's bytecode cache misses an edit of equal length within one second."""
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def _spec_in(folders: Sequence[Path | str], name: str) -> ModuleSpec | None:
    specs = (FileFinder(str(folder), (_FreshLoader, [".py"])).find_spec(name) for folder in folders)
    return next(filter(None, specs), None)


class PluginFiles:
    """Some plugin files as they are on disk, and the finder of the modules beside them.

    An installed library, or one of the `installed` plugin packages, wins over a neighbour of the same name.
    """

    def __init__(self, paths: Sequence[Path], installed: Collection[str]) -> None:
        self.paths, self._installed = tuple(paths), {"teabench", *installed}
        self._folders = list(dict.fromkeys(path.parent for path in paths))
        self._modules: dict[Path, ModuleType] = {}
        self._served: set[str] = set()
        self._files = [found for path in paths for found in self._needed_by(path)]
        self._state = {file: self._state_of(file) for _, file in self._files}
        self._named([(folder, file) for folder, file in self._files if file.suffix == ".py"])

    @staticmethod
    def _state_of(file: Path) -> object:
        return file.read_bytes() if file.suffix == ".py" else (file.stat().st_size, file.stat().st_mtime_ns)

    def _neighbour(self, name: str) -> ModuleSpec | None:
        if name in self._installed or not (spec := _spec_in(self._folders, name)):
            return None
        others = (finder.find_spec(name, None) for finder in sys.meta_path if not isinstance(finder, PluginFiles))
        rival = next(filter(None, others), None)
        if rival and rival.origin and (not spec.origin or not rival.has_location or is_library(rival.origin)):
            return None
        return spec

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """The import system's hook."""
        if path is None:
            spec = self._neighbour(name)
        else:
            spec = _spec_in(list(path), name) if name.partition(".")[0] in self._served else None
        if spec:
            self._served.add(name)
        return spec

    def _sources(self, name: str) -> list[Path]:
        """The source of a neighbouring module, or of a whole neighbouring package."""
        if not name or not (spec := self._neighbour(name)):
            return []
        if folders := spec.submodule_search_locations:
            return sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
        return [Path(str(spec.origin))]

    def _needed_by(self, plugin: Path) -> list[tuple[Path, Path]]:
        """The plugin, what it may import and the files that these name, each after the folder that it is found from."""
        files, strings = [plugin], set[str]()
        for file in files:  # grows as imports are found
            if tree := source.parse(file):
                facts = source.facts(tree)
                strings |= facts.strings
                names = {imported.module for imported in facts.imports}
                if facts.imports_by_name:
                    names |= {path.stem for path in plugin.parent.glob("*.py")}
                    names |= {text for text in strings if text.partition(".")[0].isidentifier()}
                for name in sorted({name.partition(".")[0] for name in names}):
                    files += [path for path in self._sources(name) if path not in files]
        files += sorted(named_files(strings, {file.parent for file in files}))
        homes = [plugin.parent, *self._folders]
        found = [(next((home for home in homes if file.is_relative_to(home)), None), file) for file in files]
        return [(home, file) for home, file in found if home]

    @staticmethod
    def _named(files: Sequence[tuple[Path, Path]]) -> dict[str, Path]:
        named: dict[str, Path] = {}
        for folder, file in files:
            if (other := named.setdefault(file.relative_to(folder).as_posix(), file)) != file:
                raise TeabenchError(f"The plugins use two files of one name, {other} and {file}. Rename one.")
        return named

    def files(self) -> dict[str, Path]:
        """The files to lay out in one folder, under these relative names, to run the plugins elsewhere."""
        return self._named(self._files)

    def activate(self) -> "PluginFiles":
        """Make the neighbours importable. Returns the equal object that is active already, if there is one.

        Unchanged files run once in a process, so that a patch which they apply is not applied twice.
        """
        for active in [finder for finder in sys.meta_path if isinstance(finder, PluginFiles)]:
            if (active.paths, active._state) == (self.paths, self._state):
                return active
            sys.meta_path.remove(active)
            for name in active._served:
                sys.modules.pop(name, None)
        for name in self._module_names():
            sys.modules.pop(name, None)  # the calling program may have imported an earlier version itself
        sys.meta_path.insert(0, self)
        return self

    def _module_names(self) -> list[str]:
        """The names under which the neighbours are imported."""
        relative = [file.relative_to(folder) for folder, file in self._files if file.suffix == ".py"]
        names = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in relative]
        return [name for name in names if name != "__main__" and self._neighbour(name.partition(".")[0])]

    def load(self, path: Path) -> ModuleType:
        """The module of one plugin file."""
        if path not in self._modules:
            name = f"_teabench_plugin_{path.stem}"
            loader = _FreshLoader(name, str(path))
            spec = importlib.util.spec_from_file_location(name, path, loader=loader)
            assert spec
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            loader.exec_module(module)
            self._modules[path] = module
        return self._modules[path]
