"""Finds plugins, and the components that they offer by name."""

import inspect
import os
import threading
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import pluggy

from evosel.parameters import REQUIRED, signature_of
from evosel.strategy import hookspecs
from evosel.strategy.hookspecs import HOOK_NAMES, HOOKS
from evosel.text import suggest

DISABLE_VARIABLE = "EVOSEL_DISABLE_PLUGINS"


class PluginWarning(UserWarning):
    """A plugin, or one of its hooks, could not be used."""


@dataclass(frozen=True)
class Component:
    """A registered name: what kind it is, what makes it, and which package offers it."""

    kind: str
    name: str
    factory: Any
    package: str
    version: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """Its parameters and their defaults."""
        if not callable(self.factory):
            return {}
        defaults = signature_of(self.factory)
        if inspect.isclass(self.factory):
            made = getattr(self.factory, "__dataclass_fields__", {})
            for name in defaults.keys() & made.keys():
                if callable(made[name].default_factory):
                    defaults[name] = made[name].default_factory()
            return {name: ... if value is REQUIRED else value for name, value in defaults.items()}
        return {name: value for name, value in defaults.items() if value is not REQUIRED}

    @property
    def summary(self) -> str:
        """The first line of its docstring."""
        return (inspect.getdoc(self.factory) or "").partition("\n")[0]


class _Registry:
    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("evosel")
        self.manager.add_hookspecs(hookspecs)
        self.offers: dict[tuple[str, str], dict[str, Component]] = defaultdict(dict)
        self.problems: list[str] = []

    def load_installed(self) -> None:
        disabled = {_canonical(name) for name in os.environ.get(DISABLE_VARIABLE, "").split(",")}
        # pluggy's own loader stops at a broken import and skips a repeated entry-point name.
        found = [
            (e.dist.name, e.dist.version, e)
            for e in metadata.entry_points(group="evosel")
            if e.dist
        ]
        for package, version, entry in sorted(found, key=lambda item: item[0] != "evosel"):
            its_names = {"all", _canonical(package), _canonical(entry.name)}
            if package != "evosel" and disabled & its_names:
                continue
            try:
                problems = self.add(entry.load(), package, version)
            except (Exception, SystemExit) as error:
                problems = [f"{entry.value} failed to load: {type(error).__name__}: {error}"]
            self.problems += [f"plugin package {package}: {problem}" for problem in problems]

    def add(self, plugin: Any, package: str, version: str | None = None) -> list[str]:
        """Record what the plugin's hooks offer, and return what was wrong with them."""
        manager = self.manager
        if not manager.is_registered(plugin):
            manager.register(plugin, name=f"{package}:{id(plugin)}")
        problems = self._misnamed_hooks(plugin)
        # Each plugin is asked alone, so that each offer and each fault has a known owner.
        others = manager.get_plugins() - {plugin}
        for kind, hook in HOOKS.items():
            try:
                for offered in manager.subset_hook_caller(hook, others)():
                    if not isinstance(offered, Mapping):
                        raise TypeError(f"it returned {offered!r}, not a dict of names")
                    for name, factory in offered.items():
                        offer = Component(kind, name, factory, package, version)
                        self.offers[kind, name][package] = offer
            except Exception as error:
                problems.append(f"{hook} failed: {type(error).__name__}: {error}")
        return problems

    def _misnamed_hooks(self, plugin: Any) -> list[str]:
        """Like pluggy's `check_pending`, but it finds them all, and a forgotten decorator too."""
        problems = []
        for name in dir(plugin):
            marked = self.manager.parse_hookimpl_opts(plugin, name)
            if marked is None:
                if name in HOOK_NAMES:
                    problems.append(f"{name} lacks @evosel.hookimpl")
            elif not marked["optionalhook"] and (marked["specname"] or name) not in HOOK_NAMES:
                problems.append(f"{name} is not a hook.{suggest(name, HOOK_NAMES)}")
        return problems


_lock = threading.RLock()
_loaded: _Registry | None = None


def _registry() -> _Registry:
    global _loaded
    with _lock:
        if _loaded is None:
            # Set before loading: a plugin may build a Strategy while it is imported.
            _loaded = _Registry()
            _loaded.load_installed()
            for problem in _loaded.problems:
                warnings.warn(problem, PluginWarning, stacklevel=2)
        return _loaded


def register(plugin: Any) -> str:
    """Add a hook function, or a module, class or object with hooks, for this process.

    Registering a new definition of the same plugin replaces what the old one offered under those
    names, so a notebook cell can run again. Returns the name that `disable` takes.
    """
    owner = plugin if hasattr(plugin, "__name__") else type(plugin)
    package = owner.__name__
    if not inspect.ismodule(owner):
        package = f"{owner.__module__}.{package}"
    if inspect.isfunction(plugin):
        plugin = type(package, (), {plugin.__name__: staticmethod(plugin)})
    with _lock:
        problems = _registry().add(plugin() if inspect.isclass(plugin) else plugin, package)
    if problems:
        raise ValueError(f"plugin {package}: {'; '.join(problems)}")
    return package


def disable(package: str) -> None:
    """Switch off a plugin, named as `components` lists its package, for this process."""
    known = {component.package for component in components()}
    matches = [name for name in known if _canonical(name) == _canonical(package)]
    if not matches:
        raise ValueError(f"no plugin is called {package!r}.{suggest(package, known)}")
    with _lock:
        for offers in _registry().offers.values():
            offers.pop(matches[0], None)


def components(kind: str | None = None) -> list[Component]:
    """Everything registered, or all of one kind, by kind and name."""
    if kind is not None and kind not in HOOKS:
        raise ValueError(f"unknown kind of component {kind!r}.{suggest(kind, HOOKS)}")
    with _lock:
        found = [offer for offers in _registry().offers.values() for offer in offers.values()]
    found = [offer for offer in found if kind in (None, offer.kind)]
    return sorted(found, key=lambda offer: (list(HOOKS).index(offer.kind), offer.name))


def plugin_problems() -> list[str]:
    """What went wrong while the installed plugins were loaded, a sentence each."""
    return list(_registry().problems)


def lookup(kind: str, name: str) -> Component:
    """The one component of that kind and name."""
    offers = list(_registry().offers.get((kind, name), {}).values())
    if not offers:
        hint = suggest(name, {offer.name for offer in components(kind)})
        problems = "".join(f". Note: {problem}" for problem in plugin_problems())
        raise ValueError(f"unknown {kind} {name!r}.{hint}{problems}")
    if any(offer.factory is not offers[0].factory for offer in offers):
        raise ValueError(
            f"the {kind} {name!r} is claimed by {' and '.join(o.package for o in offers)}; switch "
            f"one off with {DISABLE_VARIABLE} or evosel.disable(), or pass the object itself"
        )
    return offers[0]


def registered_as(kind: str, component: Any) -> Component | None:
    """The offer that this object, its class or its underlying function came from, if any."""
    sources = (component, type(component), getattr(component, "func", component))
    for (offered_kind, _), offers in list(_registry().offers.items()):
        if offered_kind == kind:
            for offer in offers.values():
                if any(offer.factory is source for source in sources):
                    return offer
    return None


def upgrade_strategy(data: dict[str, Any], version: int) -> None:
    """Let each plugin rewrite, in place, a strategy file of an earlier format."""
    _registry().manager.hook.evosel_upgrade_strategy(data=data, version=version)


def load_dataset(name: str, **parameters: Any) -> tuple[Any, Any]:
    """The `(X, y)` of a registered data set."""
    factory = lookup("dataset", name).factory
    return factory(**parameters) if callable(factory) else factory


def _canonical(package: str) -> str:
    return package.strip().lower().replace("_", "-")
