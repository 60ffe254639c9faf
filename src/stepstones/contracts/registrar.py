"""How a plugin says what it adds."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, get_args

import gymnasium

from stepstones.contracts.algorithm import Algorithm
from stepstones.contracts.descriptor import Descriptor
from stepstones.contracts.elite_map import EliteMap
from stepstones.contracts.environment import Environment
from stepstones.contracts.scorer import Scorer
from stepstones.contracts.settings import PartSettings, Settings
from stepstones.errors import UserError, kind_of

# The base class of each kind of thing that is registered as a class.
CONTRACTS: dict[str, type] = {
    "algorithm": Algorithm,
    "scorer": Scorer,
    "map": EliteMap,
    "descriptor": Descriptor,
    "environment": Environment,
}
KINDS = (*CONTRACTS, "env", "variant", "callback", "study")
VARIANT_PARTS = ("scorer", "map", "descriptor")
REGISTERED_ID = "@"  # Before the name of an env, it makes the `env.id` of that env's class.

# Takes a kind and a class or function of that kind, registers it, and returns its name.
NameOf: TypeAlias = Callable[[str, Any], str]


@dataclass(frozen=True)
class Entry:
    """One registered thing."""

    kind: str
    name: str
    package: str
    target: Any = None  # A class, a function or "module:name".
    settings: type[Settings] = PartSettings
    config: Mapping[str, Any] = field(default_factory=dict)  # An option's keys; or presets.

    def load(self) -> Any:
        """The class or function, imported if need be, and held to its contract."""
        target = self.target
        if isinstance(target, str):
            try:
                target = pkgutil.resolve_name(target)
            except Exception as error:
                message = f"{target}, of the package {self.package}, failed to import: {error!r}"
                raise UserError(message) from error
        if self.kind in CONTRACTS:
            require_subclass(f"{self.kind} {self.name}", target, CONTRACTS[self.kind])
        return target


def require_subclass(label: str, thing: Any, contract: type) -> None:
    """Raise a UserError unless `thing` is a subclass of `contract` with every required method."""
    wanted = f"stepstones.{contract.__name__}"
    if not (isinstance(thing, type) and issubclass(thing, contract)):
        advice = ": pass the class itself" if isinstance(thing, contract) else ""
        raise UserError(f"{label} must be a subclass of {wanted}, not {kind_of(thing)}{advice}")
    if inspect.isabstract(thing):
        missing = ", ".join(sorted(vars(thing)["__abstractmethods__"]))
        raise UserError(f"{label} lacks {missing}, which every {wanted} must have")


class Recipe:
    """An env as a function and the settings that go with it, as a `stepstones.Problem` is."""

    def __init__(self, function: Callable[..., Any], settings: dict[str, Any]) -> None:
        self.function = function
        self.settings = settings


class Registrar:
    """What a plugin's entry point, or the function given to `stepstones.register`, is called with.

    A part is given as its class or, to keep `stepstones --help` quick, as "module:Class". Its
    `settings` class may be left out if the part names it, as in `Scorer[MySettings]`.

    Example:
        ```python
        def register(registrar):
            registrar.scorer("rarity", Rarity)
            registrar.variant("rarity", scorer={"name": "rarity"}, map_share=0.5)
        ```
    """

    def __init__(self, package: str) -> None:
        self.package = package
        self.entries: dict[tuple[str, str], Entry] = {}

    def algorithm(
        self,
        name: str,
        part: type | str,
        settings: type[PartSettings] = PartSettings,
        *,
        presets: Mapping[str, Any] | None = None,
    ) -> None:
        """Add `algorithm=name`, an `Algorithm`.

        `presets` are as `Environment.presets` returns, and yield to an environment's own. Under
        "environments" they may hold others by the kind of environment, which do not yield, and
        under "every_variant", defaults for a variant's keys.
        """
        self._part("algorithm", name, part, settings, presets or {})

    def scorer(
        self, name: str, part: type | str, settings: type[PartSettings] = PartSettings
    ) -> None:
        """Add `variant.scorer.name=name`, a `Scorer`."""
        self._part("scorer", name, part, settings, {})

    def map(self, name: str, part: type | str, settings: type[PartSettings] = PartSettings) -> None:
        """Add `variant.map.name=name`, an `EliteMap`."""
        self._part("map", name, part, settings, {})

    def descriptor(
        self, name: str, part: type | str, settings: type[PartSettings] = PartSettings
    ) -> None:
        """Add `variant.descriptor.name=name`, a `Descriptor`."""
        self._part("descriptor", name, part, settings, {})

    def variant(self, name: str, **config: Any) -> None:
        """Add `variant=name`, with the keys of a variant's config file, `inherits` included.

        Its `scorer`, `map` and `descriptor` may each be a dict of settings, a name or a class.
        """

        def name_of(kind: str, part: Any) -> str:
            if not isinstance(part, type):
                require_subclass(f"the {kind} of variant {name}", part, CONTRACTS[kind])
            self._part(kind, part.__name__, part, PartSettings, {})
            return str(part.__name__)

        self._add("variant", name, config=variant_config(config, name_of))

    def environment(self, kind: str, settings: type[Settings]) -> None:
        """Add `env.kind=kind`, an `Environment`. If no env is of that kind, `env=kind` works."""
        self._add("environment", kind, settings, settings)

    def env(self, name: str, env: Any = None, **config: Any) -> None:
        """Add `env=name`.

        Args:
            name: What to call it.
            env: A Gymnasium or PettingZoo class, a function that makes such an environment, an id
                for `gymnasium.make`, a `Problem`, or a subclass of `Environment`. Without it,
                `config` has the `kind` or the `id`.
            config: Its default settings, such as `measures` and `axes`.
        """
        env = config.pop("id", None) if env is None else env
        makers = []

        def name_of(kind: str, thing: Any) -> str:
            if kind == "environment":
                self.environment(name, thing)
            else:
                require_maker(f"env {name}", thing)
                makers.append(thing)
            return name

        config = ({} if env is None else env_config(env, name_of)) | config
        self._add("env", name, *makers, config=config)

    def callback(self, name: str, callback: Callable[..., Any] | str) -> None:
        """Add `callbacks=[name]`.

        Args:
            name: What to call it.
            callback: A function of the search, as `stepstones.run` takes. Or a class of such
                functions: each run then makes one without arguments, and calls any `close()`.
        """
        self._add("callback", name, callback)

    def study(self, name: str, study: type | str, **config: Any) -> None:
        """Add `stepstones study name`.

        Args:
            name: What to call it.
            study: A subclass of `stepstones.Study`.
            config: Its protocol's settings, with those of one scale under `quick` or `paper`.
        """
        self._add("study", name, study, config=config)

    def _part(
        self, kind: str, name: str, part: Any, settings: Any, presets: Mapping[str, Any]
    ) -> None:
        if not (isinstance(settings, type) and issubclass(settings, PartSettings)):
            raise UserError(
                f"the settings of {kind} {name} must be a subclass of stepstones.PartSettings, "
                f"not {kind_of(settings)}"
            )
        if settings is PartSettings:
            settings = type_argument(part, PartSettings)
        self._add(kind, name, part, settings, presets)

    def _add(self, kind: str, name: str, *fields: Any, **named: Any) -> None:
        if not (isinstance(name, str) and name):
            raise UserError(f"registrar.{kind} takes a name first, not {kind_of(name)}")
        self.entries[kind, name] = Entry(kind, name, self.package, *fields, **named)


def env_config(env: Any, name_of: NameOf) -> dict[str, Any]:
    """Turn anything that a user may give as an environment into settings under `env`.

    Args:
        env: An id for `gymnasium.make`, a `Recipe`, a subclass of `Environment`, or a class or
            function that makes a Gymnasium or PettingZoo environment.
        name_of: Registers a class or function, so that settings can hold its name.
    """
    if isinstance(env, Recipe):
        return env_config(env.function, name_of) | env.settings
    if isinstance(env, type) and issubclass(env, Environment):
        return {"kind": name_of("environment", env)}
    return {
        "kind": "gym",
        "id": env if isinstance(env, str) else REGISTERED_ID + name_of("env", env),
    }


def variant_config(variant: Mapping[str, Any], name_of: NameOf) -> dict[str, Any]:
    """Return a variant's keys, with each of its parts as a dict of settings.

    Args:
        variant: Its scorer, map and descriptor may each be a name, a class, or a dict that has
            either under "name".
        name_of: As for `env_config`.
    """
    config = dict(variant)
    for kind in (kind for kind in VARIANT_PARTS if config.get(kind) is not None):
        part = dict(config[kind]) if isinstance(config[kind], Mapping) else {"name": config[kind]}
        if not isinstance(part.get("name"), str | None):
            part["name"] = name_of(kind, part["name"])
        config[kind] = part
    return config


def type_argument(generic: Any, bound: type) -> Any:
    """The subclass of `bound` in the brackets of a class's nearest base, or else `bound`."""
    for ancestor in getattr(generic, "__mro__", ()):
        for base in vars(ancestor).get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, bound):
                    return argument
    return bound


def require_maker(label: str, maker: Any) -> None:
    """Raise a UserError unless calling `maker` may give an environment."""
    is_part = isinstance(maker, type) and issubclass(maker, tuple(CONTRACTS.values()))
    if is_part or not callable(maker):
        made = isinstance(maker, gymnasium.Env) or hasattr(maker, "possible_agents")
        raise UserError(
            f"{label} must be a Gymnasium or PettingZoo class, or a function that makes such an "
            f"environment, not {kind_of(maker)}"
            + (". A run makes many, so pass the class itself or a function" if made else "")
        )
