"""Draw the animations of the Keep-away pages, in real time: the benchmark's scripted players."""

import argparse
from pathlib import Path

from PIL import Image

from stepstones.envs import keepaway_team_v0
from stepstones.envs.keepaway.baselines import hand_coded
from stepstones.envs.keepaway.env import KeepawayEnv
from stepstones.envs.window import Frame


def benchmark_frames(seed: int) -> list[Frame]:
    env = KeepawayEnv(rules="robocup", render_mode="rgb_array", max_seconds=15)
    policy = hand_coded()
    observation, info = env.reset(seed=seed)
    frames = list(env.frames())
    while "outcome" not in info:
        observation, *_, info = env.step(policy(observation))
        frames += env.frames()
    return frames


def team_frames(seed: int) -> list[Frame]:
    game = {"keepers": 4, "takers": 3, "field_size": 25, "max_seconds": 12}
    env = keepaway_team_v0.parallel_env(control="both", render_mode="rgb_array", **game)
    env.reset(seed=seed)
    frames = [env.render()]
    while env.agents:
        env.step(env.scripted_actions())
        frames.append(env.render())
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--team", action="store_true", help="team play at 4 v 3")
    parser.add_argument("--out", type=Path, help="by default, the manual's own file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    name, play = ("team", team_frames) if arguments.team else ("keepaway", benchmark_frames)
    out = arguments.out or Path(__file__).parents[2] / "docs" / "images" / f"{name}.gif"
    frames = play(arguments.seed)

    # With one palette for all frames, the file stores only the pixels that change.
    palette = Image.fromarray(frames[-1]).quantize(64, Image.Quantize.FASTOCTREE)
    first, *rest = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    milliseconds = 1000 // KeepawayEnv.metadata["render_fps"]
    first.save(out, save_all=True, append_images=rest, duration=milliseconds, loop=0)
    print(f"Wrote {len(frames)} frames to {out}")


if __name__ == "__main__":
    main()
