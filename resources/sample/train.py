"""Train the bundled sample on Fashion-MNIST, and write it with its samples.

Needs PyTorch, onnx, NumPy and Debian's dataset-fashion-mnist. The images and
their labels are Zalando Research's (MIT licence).
"""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

if TYPE_CHECKING:
    from numpy.typing import NDArray

EPOCHS = 6
BATCH = 128
CALIBRATION_COUNT = 128
EVALUATION_COUNT = 500
REQUIRED_ACCURACY = 0.9


class Convolution(nn.Module):
    """A convolution and its normalization."""

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
    ) -> None:
        """Pad so that only the stride changes the image's size."""
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Convolve and normalize."""
        y: Tensor = self.norm(self.conv(x))
        return y


class Residual(nn.Module):
    """Two 3x3 convolutions beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        """Project the shortcut where the shape changes."""
        super().__init__()
        self.conv1 = Convolution(inputs, outputs, 3, stride)
        self.conv2 = Convolution(outputs, outputs, 3)
        self.shortcut = Convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        """Add the convolved input to the shortcut."""
        return functional.relu(self.conv2(functional.relu(self.conv1(x))) + self.shortcut(x))


class InvertedResidual(nn.Module):
    """A depthwise convolution between two pointwise ones."""

    def __init__(self, channels: int, hidden: int) -> None:
        """Widen to `hidden` channels inside the block."""
        super().__init__()
        self.expand = Convolution(channels, hidden, 1)
        self.depthwise = Convolution(hidden, hidden, 3, groups=hidden)
        self.project = Convolution(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        """Add the block's result to its input."""
        y: Tensor = self.project(functional.relu(self.depthwise(functional.relu(self.expand(x)))))
        return x + y


class Head(nn.Module):
    """One wide dense layer, which holds half of the weights, and the classifier."""

    def __init__(self) -> None:
        """Take 64 maps of 7x7."""
        super().__init__()
        self.hidden = nn.Linear(64 * 3 * 3, 160)
        self.classifier = nn.Linear(160, 10)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        pooled = functional.max_pool2d(x, 3, 2).flatten(1)
        logits: Tensor = self.classifier(functional.relu(self.hidden(pooled)))
        return logits


class FashionNet(nn.Module):
    """Fourteen layers of very different sizes and sensitivities."""

    def __init__(self) -> None:
        """Take 28x28 grey images, scaled to 0..1."""
        super().__init__()
        self.stem = Convolution(1, 16, 3)
        self.stage1 = Residual(16, 16, 1)
        self.stage2 = Residual(16, 32, 2)
        self.stage3 = Residual(32, 64, 2)
        self.stage4 = InvertedResidual(64, 192)
        self.head = Head()

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits of the ten classes."""
        x = functional.relu(self.stem(x))
        logits: Tensor = self.head(self.stage4(self.stage3(self.stage2(self.stage1(x)))))
        return logits


def fold(module: nn.Module) -> None:
    """Merge each normalization into its convolution, keeping readable weight names."""
    for name, child in module.named_children():
        if isinstance(child, Convolution):
            setattr(module, name, nn.utils.fuse_conv_bn_eval(child.conv, child.norm))
        else:
            fold(child)


def read_split(folder: Path, split: str) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return the images and labels of `train` or `t10k`."""
    pixels = gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes())
    classes = gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 1, 28, 28)
    labels = np.frombuffer(classes, np.uint8, offset=8)
    return images.astype(np.float32) / np.float32(255), labels.astype(np.int64)


def train(images: Tensor, labels: Tensor) -> FashionNet:
    """Return a trained network, ready for export."""
    network = FashionNet()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    steps = EPOCHS * (len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=steps)
    for epoch in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH)[: steps // EPOCHS]:
            loss = functional.cross_entropy(network(images[batch]), labels[batch])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)
    fold(network.eval())
    return network


def main() -> None:
    """Train, test, and write the model and its samples."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    train_images, train_labels = read_split(arguments.data, "train")
    test_images, test_labels = read_split(arguments.data, "t10k")
    network = train(torch.from_numpy(train_images), torch.from_numpy(train_labels))
    with torch.no_grad():
        batches = torch.from_numpy(test_images).split(BATCH)
        predicted = torch.cat([network(batch).argmax(1) for batch in batches])
    accuracy = float(np.mean(predicted.numpy() == test_labels))
    print(f"accuracy on the {len(test_labels)} test images: {accuracy:.2%}")
    if accuracy < REQUIRED_ACCURACY:
        parser.exit(1, "too low to ship\n")

    torch.onnx.export(
        network,
        (torch.from_numpy(test_images[:1]),),
        arguments.out / "fashion_mnist.onnx",
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.savez_compressed(arguments.out / "calibration.npz", image=train_images[:CALIBRATION_COUNT])
    np.savez_compressed(arguments.out / "evaluation.npz", image=test_images[:EVALUATION_COUNT])
    np.save(arguments.out / "labels.npy", test_labels[:EVALUATION_COUNT])


if __name__ == "__main__":
    main()
