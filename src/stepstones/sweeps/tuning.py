"""Lets a sweeper plugin, such as Optuna's, choose the runs."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from hydra.core.plugins import Plugins
from omegaconf import DictConfig, OmegaConf, open_dict

from stepstones.config.composer import Composer
from stepstones.errors import UserError
from stepstones.runs.folder import BusyError
from stepstones.runs.retest import selection_score
from stepstones.runs.stored import Run
from stepstones.sweeps.hydra_jobs import Dispatcher, Ticket
from stepstones.sweeps.launch import Launcher
from stepstones.sweeps.plan import Planner, prepared
from stepstones.sweeps.run_jobs import RunJob


@dataclasses.dataclass(frozen=True)
class _Trial(RunJob):
    def run(self) -> Any:
        """The score that chose the champion. Its held-out test stays unseen, and so unbiased."""
        while True:
            with contextlib.suppress(BusyError):  # Another trial has drawn the same settings.
                super().run()
                return selection_score(Run(self.folder.path), self.folder.settings)


class _Trials(Dispatcher):
    """Makes each job from the overrides that the sweeper has drawn."""

    def __init__(self, composer: Composer, launcher: Launcher, command: str | None) -> None:
        super().__init__(launcher.root, is_local=launcher.is_local)
        self._configs = composer.config_dir, composer.config_name, composer.started
        self._command = command

    def get_group_options(self, *arguments: Any, **options: Any) -> list[str]:
        """For `glob(...)`."""
        return Composer(*self._configs).loader.get_group_options(*arguments, **options)

    def ticket_for(self, overrides: Sequence[str]) -> Ticket:
        composer = Composer(*self._configs)
        composer.multirun = True
        own = composer.expand(overrides, multirun=False)[0]
        settings = Planner(composer).settings(composer.config(own))
        if settings.restart:
            raise UserError("restart=true cannot go with a sweeper plugin; choose another output")
        return Ticket.of(_Trial(prepared([settings])[0], self._command, own))


def tune(composer: Composer, launcher: Launcher, arguments: list[str], command: str | None) -> None:
    """Run the sweeper on the command line's arguments. It reports its findings itself."""
    config, trials = launcher.config, _Trials(composer, launcher, command)
    _maximise(config.hydra.sweeper, composer, arguments)
    with composer.hydra.active():
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=trials.context(launcher.callbacks), task_function=trials, config=config
        )
        sweeper.sweep(arguments=arguments)


def _maximise(sweeper: DictConfig, composer: Composer, arguments: Sequence[str]) -> None:
    """Sweepers minimise by default, which would find the worst settings."""
    stem = composer.config_name.removesuffix(".yaml").removesuffix(".yml")
    files = composer.config_dir.glob(f"{stem}.y*ml") if composer.config_dir else ()
    # Once composed, a user's choice cannot be told from the default.
    typed = " ".join([*arguments, *(file.read_text("utf-8") for file in files)])
    if re.search(r"direction\W+minimize|optim.maximize\W+false", typed, re.IGNORECASE):
        raise UserError("hydra.sweeper cannot minimise: a higher score is always better")
    for key, value in (("direction", "maximize"), ("optim.maximize", True)):
        if OmegaConf.select(sweeper, key) is not None:
            with open_dict(sweeper):
                OmegaConf.update(sweeper, key, value)
