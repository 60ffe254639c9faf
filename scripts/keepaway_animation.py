"""Draw the animation on the Keep-away page: RoboCup's hand-coded policy at 3 v 2, in real time."""

import argparse
from pathlib import Path

from PIL import Image

from stepstones.envs.keepaway.baselines import hand_coded
from stepstones.envs.keepaway.env import KeepawayEnv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[1] / "docs" / "images" / "keepaway.gif"
    parser.add_argument("--out", type=Path, default=default)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    env = KeepawayEnv(rules="robocup", render_mode="rgb_array", max_seconds=15)
    policy = hand_coded()
    observation, info = env.reset(seed=arguments.seed)
    frames = list(env.frames())
    while "outcome" not in info:
        observation, *_, info = env.step(policy(observation))
        frames += env.frames()

    # With one palette for all frames, the file stores only the pixels that change.
    palette = Image.fromarray(frames[-1]).quantize(64, Image.Quantize.FASTOCTREE)
    first, *rest = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames
    )
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    milliseconds = 1000 // env.metadata["render_fps"]
    first.save(arguments.out, save_all=True, append_images=rest, duration=milliseconds, loop=0)
    print(f"Wrote {len(frames)} frames to {arguments.out}")


if __name__ == "__main__":
    main()
