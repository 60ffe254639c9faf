"""`Registrar`, through which a plugin gives names to its parts, environments and studies."""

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
REGISTERED_ID = "@"  # `env.id="@name"` refers to the class or function registered as `name`.

# Takes a kind and a class or function of that kind, registers it, and returns its name.
NameOf: TypeAlias = Callable[[str, Any], str]


@dataclass(frozen=True)
class Entry:
    """One registered name, with the class, function or settings that it stands for."""

    kind: str
    name: str
    package: str
    target: Any = None  # A class, a function or "module:name".
    settings: type[Settings] = PartSettings
    config: Mapping[str, Any] = field(default_factory=dict)  # Default settings, or presets.

    def load(self) -> Any:
        """Return the class or function, importing it first if it was given as "module:name".

        Raises:
            UserError: if the import fails, or a part does not implement its base class.
        """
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
    """A function together with its settings under `env`. `stepstones.Problem` is a subclass."""

    def __init__(self, function: Callable[..., Any], settings: dict[str, Any]) -> None:
        self.function = function
        self.settings = settings


class Registrar:
    """An object whose methods give names to your parts, so that settings can refer to them.

    Write a function that takes a registrar and calls its methods. Then pass that function to
    `stepstones.register`, or name it as your package's entry point.

    Example:
        ```python
        class Rightmost(stepstones.Scorer):
            def score(self, batch):
                return batch.behaviours[:, 0]

        def register(registrar):
            registrar.scorer("rightmost", Rightmost)
            registrar.variant("me_rightmost", scorer="rightmost", map_share=0.5)

        stepstones.register(register)
        stepstones.run(env="maze_medium", variant="me_rightmost", population=20, generations=3)
        ```

    A class that is slow to import can be given as "module:Class". It is then imported only when
    a run uses it, which keeps `stepstones --help` quick.

    Args:
        package: The name of the package that is registering, for messages and stored runs.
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
        """Register an algorithm, to be chosen with `algorithm=name`.

        Args:
            name: The name to register.
            part: A subclass of `Algorithm`, or "module:Class".
            settings: Its settings class. Leave it out if `part` is a class that names its
                settings in brackets, or if it has none.
            presets: Its defaults for the run's other settings, laid out as in
                `Environment.presets`. An environment's presets override them. Two more keys
                are allowed. "environments" holds presets by kind of environment, which override
                that environment's. "every_variant" holds defaults for the keys of any variant.
        """
        self._part("algorithm", name, part, settings, presets or {})

    def scorer(
        self, name: str, part: type | str, settings: type[PartSettings] = PartSettings
    ) -> None:
        """Register a scorer, to be chosen with `variant.scorer.name=name`.

        Args:
            name: The name to register.
            part: A subclass of `Scorer`, or "module:Class".
            settings: Its settings class, as for `algorithm`.
        """
        self._part("scorer", name, part, settings, {})

    def map(self, name: str, part: type | str, settings: type[PartSettings] = PartSettings) -> None:
        """Register a map, to be chosen with `variant.map.name=name`.

        Args:
            name: The name to register.
            part: A subclass of `EliteMap`, or "module:Class".
            settings: Its settings class, as for `algorithm`.
        """
        self._part("map", name, part, settings, {})

    def descriptor(
        self, name: str, part: type | str, settings: type[PartSettings] = PartSettings
    ) -> None:
        """Register a descriptor, to be chosen with `variant.descriptor.name=name`.

        Args:
            name: The name to register.
            part: A subclass of `Descriptor`, or "module:Class".
            settings: Its settings class, as for `algorithm`.
        """
        self._part("descriptor", name, part, settings, {})

    def variant(self, name: str, **config: Any) -> None:
        """Register a variant, to be chosen with `variant=name`.

        Args:
            name: The name to register.
            config: The variant's keys, such as `map_share`. `scorer`, `map` and `descriptor`
                may each be a name, a class or a dict of settings. `inherits` names another
                variant, which supplies the keys that are not given.
        """

        def name_of(kind: str, part: Any) -> str:
            if not isinstance(part, type):
                require_subclass(f"the {kind} of variant {name}", part, CONTRACTS[kind])
            self._part(kind, part.__name__, part, PartSettings, {})
            return str(part.__name__)

        self._add("variant", name, config=variant_config(config, name_of))

    def environment(self, kind: str, settings: type[Settings]) -> None:
        """Register a kind of environment, to be chosen with `env.kind=kind`.

        If no env of that kind is registered, `env=kind` chooses it too.

        Args:
            kind: The name to register.
            settings: A subclass of `Environment`.
        """
        self._add("environment", kind, settings, settings)

    def env(self, name: str, env: Any = None, **config: Any) -> None:
        """Register an environment together with default settings, to be chosen with `env=name`.

        Args:
            name: The name to register.
            env: A Gymnasium or PettingZoo class, a function that makes such an environment, an id
                for `gymnasium.make`, a `Problem`, or a subclass of `Environment`. If it is left
                out, `config` must have `kind` or `id`.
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
        """Register a callback, to be chosen with `callbacks=[name]`.

        Args:
            name: The name to register.
            callback: A function that is called with the `Search` after each generation, or
                "module:name". It may also be a class whose instances are such functions. Each
                run then makes one without arguments, and calls its `close()`, if any, at the end.
        """
        self._add("callback", name, callback)

    def study(self, name: str, study: type | str, **config: Any) -> None:
        """Register a study, to be run with `stepstones study name`.

        Args:
            name: The name to register.
            study: A subclass of `stepstones.Study`, or "module:Class".
            config: The settings of its protocol. Those under `quick` or `paper` apply only at
                that scale.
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
    """Return the settings under `env` for anything that a user may give as an environment.

    Args:
        env: An id for `gymnasium.make`, a `Recipe`, a subclass of `Environment`, or a class or
            function that makes a Gymnasium or PettingZoo environment.
        name_of: Registers a class or function and returns its name, which settings can hold.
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
        variant: The keys. The scorer, map and descriptor may each be a name, a class, or a dict
            that has a name or a class under "name".
        name_of: Registers a class and returns its name, which settings can hold.
    """
    config = dict(variant)
    for kind in (kind for kind in VARIANT_PARTS if config.get(kind) is not None):
        part = dict(config[kind]) if isinstance(config[kind], Mapping) else {"name": config[kind]}
        if not isinstance(part.get("name"), str | None):
            part["name"] = name_of(kind, part["name"])
        config[kind] = part
    return config


def type_argument(generic: Any, bound: type) -> Any:
    """Return the subclass of `bound` that a class names in brackets, as in `Scorer[MySettings]`.

    The nearest ancestor that names one counts. If none does, the result is `bound` itself.
    """
    for ancestor in getattr(generic, "__mro__", ()):
        for base in vars(ancestor).get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, bound):
                    return argument
    return bound


def require_maker(label: str, maker: Any) -> None:
    """Raise a UserError if `maker` is not callable, or is a subclass of one of `CONTRACTS`."""
    is_part = isinstance(maker, type) and issubclass(maker, tuple(CONTRACTS.values()))
    if is_part or not callable(maker):
        made = isinstance(maker, gymnasium.Env) or hasattr(maker, "possible_agents")
        raise UserError(
            f"{label} must be a Gymnasium or PettingZoo class, or a function that makes such an "
            f"environment, not {kind_of(maker)}"
            + (". A run makes many, so pass the class itself or a function" if made else "")
        )
