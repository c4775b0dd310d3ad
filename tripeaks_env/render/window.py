"""The "human" render mode: the picture in a window."""

import numpy as np

from tripeaks_env.checks import needs_extra

with needs_extra("window"):
    import pygame


class Window:
    def __init__(self) -> None:
        pygame.display.init()
        pygame.display.set_caption("tripeaks-env")
        self._clock = pygame.time.Clock()

    def show(self, frame: np.ndarray, frames_a_second: int) -> None:
        image = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != image.get_size():
            screen = pygame.display.set_mode(image.get_size())
        screen.blit(image, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(frames_a_second)

    def close(self) -> None:
        pygame.display.quit()
