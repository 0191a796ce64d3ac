"""The two public networks that make labels."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
from torchvision.ops import box_convert, nms

from networks.dsddn import detr
from networks.dsddn.model import DSDDN
from runtime.errors import InputError
from training.processes import has_bfloat

SAM_REPOSITORY = "facebook/sam2.1-hiera-tiny"
DETR_PIXELS = 600 * 1000  # near the size that it was trained at
TWIN_IOU = 0.7
BOXES_AT_ONCE = 16


class Teachers:
    """Each is loaded on first use: stills with boxes need no DETR, and a finished run needs neither."""

    def __init__(self) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"

    @cached_property
    def _detr(self) -> DSDDN:
        return detr.untrained_edge().to(self._device)

    @cached_property
    def _sam(self) -> tuple[Any, Any]:
        from transformers import Sam2Model, Sam2Processor

        try:
            return Sam2Processor.from_pretrained(SAM_REPOSITORY), Sam2Model.from_pretrained(SAM_REPOSITORY).to(
                self._device
            )
        except OSError as error:
            raise InputError(f"Cannot get {SAM_REPOSITORY} from the Hugging Face hub ({error}).") from error

    @torch.inference_mode()
    def find(
        self, image: np.ndarray, classes: Mapping[str, list[int]], threshold: float
    ) -> tuple[list[str], np.ndarray]:
        """Names and corner boxes in a BGR image. Each of `classes` pools the scores of some of DETR's own."""
        height, width = image.shape[:2]
        zoom = (DETR_PIXELS / (height * width)) ** 0.5
        size = max(32, round(width * zoom)), max(32, round(height * zoom))
        pixels = cv2.cvtColor(
            cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR), cv2.COLOR_BGR2RGB
        )
        _, found = self._detr.spatial(self._detr.backbone(torch.as_tensor(pixels[None], device=self._device)).tokens)
        probabilities = found.logits[0].softmax(-1).cpu()
        scores, best = torch.stack([probabilities[:, rows].sum(1) for rows in classes.values()]).max(0)
        boxes = box_convert(found.boxes[0].cpu(), "cxcywh", "xyxy").clamp(0, 1) * torch.tensor([width, height] * 2)
        kept = [row for row in nms(boxes, scores, TWIN_IOU).tolist() if scores[row] >= threshold]
        return [list(classes)[best[row]] for row in kept], boxes[kept].numpy()

    @torch.inference_mode()
    def outline(self, image: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
        """A mask for each corner box in a BGR image."""
        if not len(boxes):
            return []
        processor, model = self._sam
        inputs = processor(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), input_boxes=[boxes.tolist()], return_tensors="pt")
        with torch.autocast(self._device, torch.bfloat16, has_bfloat(self._device)):
            embeddings = model.get_image_embeddings(inputs["pixel_values"].to(self._device))
        embeddings, masks = [each.float() for each in embeddings], []
        for some in inputs["input_boxes"].to(self._device).split(BOXES_AT_ONCE, 1):
            logits = model(image_embeddings=embeddings, input_boxes=some, multimask_output=False).pred_masks[0, :, 0]
            masks += [cv2.resize(each, image.shape[1::-1]) > 0 for each in logits.cpu().numpy()]
        return masks
