"""How the scene moves across the sensor from one frame to the next."""

import cv2
import numpy as np

STILL = np.eye(3)

_WIDTH = 400  # a wider frame is halved until it fits
_THINNEST = 8
_CORNERS, _FEWEST_CORNERS = 150, 10
_FIXED, _DRIFT = 0.1, 0.25  # pixels: the most that a fixed corner moves, and that noise does
_LEAST_AGREEING = 0.35  # of the corners: those in noise agree by chance
_LEAST_SPREAD = 0.25  # of the frame: corners that agree over less are an object, not the scene
_LEAST_LIKENESS = 0.4  # the correlation below which two frames are of different scenes
_LEAST_TEXTURE = 2.0  # grey levels: an empty sky is like nothing, not even itself


class Camera:
    """`cut` says that the last frame was of another scene than the one before it."""

    def __init__(self) -> None:
        self.cut = False
        self._before: np.ndarray | None = None

    def follow(self, grey: np.ndarray) -> np.ndarray:
        """The 3 x 3 matrix that takes a place in the last frame to its place in this one."""
        scale = 1
        while grey.shape[1] > _WIDTH:
            grey, scale = cv2.pyrDown(grey), 2 * scale
        before, self._before = self._before, grey
        if before is None or min(grey.shape) < _THINNEST:
            return STILL
        motion = _motion(before, grey, np.zeros(2))
        self.cut = _is_another_scene(before, grey, motion)
        if self.cut:  # or else a jerk too large for the flow
            shift, _ = cv2.phaseCorrelate(_texture(before, 1), _texture(grey, 1))
            motion = _motion(before, grey, 2 * np.array(shift))
            self.cut = _is_another_scene(before, grey, motion)
        return STILL if self.cut else np.vstack([motion * [1, 1, scale], [0, 0, 1]])


def _motion(before: np.ndarray, grey: np.ndarray, guess: np.ndarray) -> np.ndarray:
    # The corners lie far apart, so that burnt-in text, however sharp, holds few of them.
    coarse = cv2.pyrDown(before)
    if (corners := cv2.goodFeaturesToTrack(coarse, _CORNERS, 1e-5, max(coarse.shape) / 20)) is None:
        return STILL[:2]
    corners = 2 * corners
    flowed, found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        grey,
        corners,
        corners + guess.astype(np.float32),
        winSize=(15, 15),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    starts, ends = (places[found[:, 0] == 1, 0] for places in (corners, flowed))
    # First from the corners that moved, since text and a sensor's pattern stay where they are.
    moved = np.hypot(*(ends - starts).T) > _FIXED
    motion = _fit(starts[moved], ends[moved], grey.shape)
    if motion is None or np.median(np.hypot(*(carried(starts, motion) - starts).T)) < _DRIFT:
        motion = _fit(starts, ends, grey.shape)
    return STILL[:2] if motion is None else motion


def _fit(before: np.ndarray, after: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    if len(before) < _FEWEST_CORNERS:
        return None
    motion, agreeing = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=0.5)
    if motion is None:
        return None
    agreed = before[agreeing[:, 0] == 1]
    if len(agreed) < max(_FEWEST_CORNERS, _LEAST_AGREEING * len(before)):
        return None
    return motion if np.ptp(agreed, axis=0).max() > _LEAST_SPREAD * max(shape) else None


def _is_another_scene(before: np.ndarray, grey: np.ndarray, motion: np.ndarray) -> bool:
    aligned = cv2.warpAffine(before, motion, grey.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    then, now = (_texture(x, 3) for x in (aligned, grey))
    if max(then.std(), now.std()) < _LEAST_TEXTURE:
        return False
    return bool((then * now).mean() < _LEAST_LIKENESS * then.std() * now.std() + 1e-6)


def _texture(grey: np.ndarray, halvings: int) -> np.ndarray:
    """Without the noise, and without the shading that all skies share."""
    for _ in range(halvings):
        grey = cv2.pyrDown(grey)
    coarse = grey.astype(np.float32)
    return coarse - cv2.blur(coarse, (7, 7))


def carried(places: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Where the camera's motion takes N x 2 places that are fixed to the scene."""
    return places @ motion[:2, :2].T + motion[:2, 2]
