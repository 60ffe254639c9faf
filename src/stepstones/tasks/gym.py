"""The settings through which a search plays any Gymnasium or PettingZoo environment."""

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import gymnasium
import pettingzoo
from pydantic import PrivateAttr

from stepstones.contracts import Interface, Runner, Task
from stepstones.contracts.acting import mask_in
from stepstones.contracts.player import Player, moments
from stepstones.contracts.registrar import REGISTERED_ID
from stepstones.contracts.returned import copied
from stepstones.contracts.settings import optional
from stepstones.errors import UserError, describe, kind_of
from stepstones.tasks import measures
from stepstones.tasks.opponents import Mixture, OneOrMore, Weights
from stepstones.tasks.outside import Sample, SamplingPolicy, SteppedSettings
from stepstones.tasks.teams import Team, agent_spaces

RANDOM = "random"  # The default opponent in a PettingZoo game.

AnyEnv = gymnasium.Env[Any, Any]


class GymSettings(SteppedSettings):
    """The settings of `env.kind=gym`. Its `id` may also name a PettingZoo parallel environment."""

    file_settings: ClassVar[Mapping[str, str]] = {"opponent": "opponent_text"}
    own_settings: ClassVar[tuple[str, ...]] = (
        *SteppedSettings.own_settings,
        *("control", "opponent", "opponent_text", "opponent_weights"),
    )

    id: str
    """An id that `gymnasium.make` accepts, or "module:Class". From Python, it may also be a class
    or a function that makes the environment.
    """
    instances: int = optional(128, ge=1, le=10_000)
    """The largest number of instances of the environment that one process steps side by side."""
    control: str | None = optional(None, min_length=1)
    """In a PettingZoo game, the prefix of the names of the agents that evolve. Null means all."""
    opponent: OneOrMore = optional(None)
    """Who plays the agents outside `control`: `random` (the default), a run's folder, a champion
    file, or a list of those from which each episode picks one.
    """
    opponent_text: OneOrMore = optional(None)
    """The content of the files in `opponent`. It is filled in for you, so that a stored run does
    not depend on those files.
    """
    opponent_weights: Weights = optional(())
    """The relative chance of each opponent in a list. By default all are equally likely."""

    _opponents: Any = PrivateAttr(None)

    def completed(self, observation: str | None) -> Self:
        given = [
            key for key in ("opponent", "opponent_text", "opponent_weights") if getattr(self, key)
        ]
        if self.control is None:
            for key in given:
                raise UserError(f"env.{key} needs env.control, to say which agents evolve")
            return super().completed(observation)
        mixture = Mixture.of(self, RANDOM)
        playing = {
            text for text, weight in zip(mixture.texts, mixture.weights, strict=True) if weight
        }
        if not self.noisy and (RANDOM in playing or len(playing) > 1):
            raise UserError(
                "env.noisy=false needs one champion as env.opponent: others differ by seed"
            )
        return SteppedSettings.completed(self.model_copy(update=mixture.settings()), observation)

    def make(self, render_mode: str | None = None) -> AnyEnv:
        return gymnasium.wrappers.TimeLimit(self.instance(render_mode), self.max_steps)

    def instance(self, render_mode: str | None = None) -> AnyEnv:
        """Make the environment without applying `max_steps`. A PettingZoo one becomes a `Team`.

        Raises:
            UserError: if it cannot be made, or is not a Gymnasium or PettingZoo parallel one.
        """
        arguments = self.kwargs | ({"render_mode": render_mode} if render_mode else {})
        registered = self.registered()
        try:
            env = (registered or self._maker())(**arguments)
        except _TurnBasedError:
            raise
        except Exception as error:
            raise UserError(f"cannot make env.id={self.id}: {describe(error)}") from error
        if isinstance(env, pettingzoo.ParallelEnv):
            return self._team(env)
        if isinstance(env, pettingzoo.AECEnv):
            raise _TurnBasedError.of(self.id)
        if not isinstance(env, gymnasium.Env):
            raise UserError(
                f"env {self.option()} must be a gymnasium.Env or a pettingzoo.ParallelEnv, not "
                f"{kind_of(env)}"
            )
        if self.control is not None:
            raise UserError(f"env.control needs a PettingZoo environment, and {self.id} is none")
        for space in ("observation_space", "action_space"):
            if not isinstance(getattr(env, space, None), gymnasium.Space):
                raise UserError(f"env {self.option()} must have a Gymnasium space as its {space}")
        return env

    def runner(self, task: Task) -> Runner:
        from stepstones.tasks.gym_runner import GymRunner

        return GymRunner(self, task, self.instance, self.instances)

    def frames(self, env: AnyEnv) -> Iterator[Any] | None:
        """Return the last step's frames if the environment is one of ours, and otherwise None.

        Another library's `frames` attribute could mean something else.
        """
        is_ours = type(env.unwrapped).__module__.startswith("stepstones.")
        return super().frames(env) if is_ours else None

    def take_sample(self) -> Sample:
        with contextlib.closing(self.instance()) as env:
            observations, actions, agents = agent_spaces(env)
            interface = Interface.of(observations, actions, scale=True)
            layers, spec = list(_layers(env)), self._spec()
            has_mask, values = self._inspect_infos(
                env, Player(SamplingPolicy(interface), interface, agents)
            )
        registration = (spec.entry_point, spec.kwargs) if spec else ()
        limit = env.spec.max_episode_steps if env.spec else None
        made_by = (self.registered() or self._maker(), registration, limit)
        code = [type(layers[-1]), (made_by, tuple(map(type, layers[:-1])))]
        return Sample(
            observations,
            interface.model_copy(update={"mask_in_info": has_mask}),
            agents,
            {name: measures.size_of(name, value) for name, value in values.items()},
            limit,
            code,
            isinstance(env, Team),
        )

    def code(self) -> list[object]:
        return [*super().code(), *filter(None, [sys.modules.get(self.imports() or "")])]

    @staticmethod
    def specs() -> dict[str, Any]:
        """Return the registry in which an id is looked up."""
        return gymnasium.registry

    def _team(self, env: Any) -> Team:
        """Wrap a parallel environment as the `Team` of the agents that evolve.

        The opponents are read and checked on the first call, and then cached.
        """
        if self.control is None:
            return Team(env)
        from stepstones.tasks.other_side import Opponents, OtherSide

        agents = list(env.possible_agents)
        others = [agent for agent in agents if not str(agent).startswith(self.control)]
        if len(others) in (0, len(agents)):
            raise UserError(
                f"env.control={self.control} must start the names of some, but not all, of the "
                f"agents {agents}"
            )
        self._opponents = self._opponents or Opponents(Mixture.of(self, RANDOM), env, others)
        return Team(env, OtherSide(self._opponents))

    def _spec(self) -> Any:
        """Return the registry's entry for `id`, or None if it has none."""
        return self.specs().get(self.id.rpartition(":")[2])

    def _maker(self) -> Callable[..., Any]:
        """Return the function that makes the environment: a module's attribute, or `make`."""
        module, name = self.imported(), self.id.rpartition(":")[2]
        if self._spec() is None and hasattr(module, name):
            return getattr(module, name)  # type: ignore[no-any-return]
        return functools.partial(gymnasium.make, name, disable_env_checker=True)

    def _inspect_infos(self, env: AnyEnv, player: Player) -> tuple[bool, dict[str, Any]]:
        """Play the start of an episode, to learn what the environment's infos hold.

        It stops as soon as it has seen every measure that the settings name. Errors are ignored
        here, because the run meets them again and reports them with their seed and step.

        Returns:
            Whether an info had an action mask, and a value of each measure that was seen.
        """
        wanted = {n for n in (*self.measures, *self.recorded) if measures.entry_of(n) is None}
        has_mask, values = False, dict[str, Any]()
        with contextlib.suppress(Exception):
            steps = itertools.islice(moments(env, player, seed=0), self.max_steps + 1)
            for step, moment in enumerate(steps):
                infos = moment.info["agents"] if isinstance(env, Team) else [moment.info]
                has_mask |= any(mask_in(info) is not None for info in infos)
                given = measures.offered(infos[0] if step else {})
                values |= {
                    name: copied(given[name]) for name in wanted if given.get(name) is not None
                }
                if wanted <= values.keys():
                    break
        return has_mask, values


class PettingZooSettings(GymSettings):
    """The settings of `env.kind=pettingzoo`, in which the evolving agents share one policy."""

    id: str
    """An id in PettingZoo's registry, "module:id", or a module that has `parallel_env`."""

    def imports(self) -> str | None:
        is_module = "/" not in self.id and not self.id.startswith(REGISTERED_ID)
        return super().imports() or (self.id if is_module else None)

    @staticmethod
    def specs() -> dict[str, Any]:
        return pettingzoo.parallel_registry  # type: ignore[no-any-return]

    def _maker(self) -> Callable[..., Any]:
        module, name = self.imported(), self.id.rpartition(":")[2]
        name = "parallel_env" if self.imports() == self.id else name
        if self._spec() is None and hasattr(module, name):
            return getattr(module, name)  # type: ignore[no-any-return]
        is_aec_module = self.imports() == self.id and hasattr(module, "env")
        if is_aec_module or (_is_registered("aec", name) and not _is_registered("parallel", name)):
            raise _TurnBasedError.of(self.id)
        return functools.partial(pettingzoo.make, "parallel", name)


class _TurnBasedError(UserError):
    """The error for a turn-based (AEC) PettingZoo environment, which cannot be searched."""

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(
            f"env.id={name} is a turn-based (AEC) environment, and only parallel ones, in which "
            "all agents act at once, can be searched. If each agent acts once in every round, "
            "pettingzoo.utils.aec_to_parallel converts it"
        )


def _is_registered(kind: str, name: str) -> bool:
    """Return whether PettingZoo's "aec" or "parallel" registry has an id. A version is optional."""
    try:
        pettingzoo.spec(kind, name)
    except Exception:
        return False
    return True


def _layers(env: Any) -> Iterator[Any]:
    """Yield an environment's wrappers from the outside in, and then the environment."""
    yield env
    for name in ("env", "aec_env", "parallel_env"):
        inner = vars(env).get(name)
        if isinstance(inner, gymnasium.Env | pettingzoo.ParallelEnv | pettingzoo.AECEnv):
            yield from _layers(inner)
