"""Scores of a picture against a reference. Both are (H, W, 3), gamma-encoded, from 0 to 1."""

import cv2
import numpy as np


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    return float(-10 * np.log10(np.square(picture - reference, dtype=float).mean() + 1e-12))


def ssim(picture: np.ndarray, reference: np.ndarray) -> float:
    """Wang et al. (2004), with their 11 x 11 Gaussian window, averaged over the colours."""

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(image, (11, 11), 1.5)[5:-5, 5:-5]

    x, y = picture.astype(float), reference.astype(float)
    mx, my = mean(x), mean(y)
    spread, together = mean(x * x + y * y) - mx * mx - my * my, mean(x * y) - mx * my
    return float(np.mean((2 * mx * my + 1e-4) * (2 * together + 9e-4) / ((mx * mx + my * my + 1e-4) * (spread + 9e-4))))


def aligned_psnr(picture: np.ndarray, reference: np.ndarray, border: int = 8) -> float:
    """PSNR once `picture` is warped onto `reference` and matched to its colours (CKN Table 2, after Bhat et al., 2021).

    For references that went through another pipeline. Places whose colours no matrix explains are left out.
    """

    def grey(image: np.ndarray) -> np.ndarray:
        plane = image.mean(2)
        return (128 + 48 * (plane - plane.mean()) / (plane.std() + 1e-9)).clip(0, 255).astype(np.uint8)

    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(0)
    flow = cv2.GaussianBlur(finder.calc(grey(reference), grey(picture), None), (0, 0), 4)  # type: ignore[call-overload]
    grid = np.indices(reference.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    warped = cv2.remap(picture.astype(np.float32), grid + flow, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
    inner = np.s_[border:-border, border:-border]
    # The matrix is fitted to blurred pictures, so that it cannot hide noise or softness.
    source, target = (cv2.GaussianBlur(image.astype(np.float32), (0, 0), 2)[inner] for image in (warped, reference))
    matrix = np.linalg.lstsq(source.reshape(-1, 3), target.reshape(-1, 3))[0]
    explained = np.linalg.norm(source @ matrix - target, axis=2) < 20 / 255
    keep = explained if explained.any() else ~explained
    return psnr((warped[inner] @ matrix)[keep], reference[inner][keep])
