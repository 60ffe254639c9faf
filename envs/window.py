"""The pygame window that `render_mode="human"` draws in."""

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]  # A picture of shape (height, width, 3).


class Window:
    """A window that shows frames at a steady rate. It opens with the first frame."""

    def __init__(self, title: str, frames_per_second: float) -> None:
        self._title = title
        self._frames_per_second = frames_per_second
        self._open = False

    def show(self, frame: Frame) -> bool:
        """Show a (height, width, 3) frame, and return False if the user has closed the window."""
        import pygame

        if not self._open:
            pygame.display.init()
            pygame.display.set_caption(self._title)
            self._screen = pygame.display.set_mode((frame.shape[1], frame.shape[0]))
            self._clock = pygame.time.Clock()
            self._open = True
        pygame.surfarray.blit_array(self._screen, frame.swapaxes(0, 1))
        pygame.display.flip()
        self._clock.tick(self._frames_per_second)
        return all(event.type != pygame.QUIT for event in pygame.event.get())

    def close(self) -> None:
        if self._open:
            import pygame

            pygame.display.quit()
            self._open = False
