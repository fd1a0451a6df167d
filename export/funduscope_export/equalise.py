"""Rescale a backbone's channels to like ranges, which leaves its answers as they are.

INT8 has one step for a whole activation, so a quiet channel beside a loud one gets few levels. A
gain on a batch norm passes through ReLU, pooling and sums, and the next convolution can undo it
(Nagel et al., ICCV 2019). Here the gains come from activations on real crops.
"""

import operator
from dataclasses import dataclass, field

import torch
from torch import Tensor, fx, nn

from funduscope_train.models.network import Network

# A channel that only a rare disease excites is quiet in these crops, and must keep some headroom.
_LARGEST_GAIN = 8.0
_SCALE_FREE = (nn.ReLU, nn.MaxPool2d, nn.AvgPool2d, nn.Identity, operator.add)


@dataclass(eq=False)
class _Stream:
    """Activations that are summed, pooled or rectified into each other, so share their gains."""

    norms: list[nn.BatchNorm2d]
    readers: list[nn.Conv2d] = field(default_factory=list)
    fixed: bool = False  # something reads it that could not undo a gain
    last: bool = False  # it is the backbone's output


def equalise(network: Network, crops: Tensor) -> None:
    """In place. `crops` are RGB from 0 to 255, shaped (n, 3, size, size)."""
    streams = [stream for stream in _streams(network.backbone) if not stream.fixed]
    peaks: dict[_Stream, Tensor] = {}

    def note(stream: _Stream, values: Tensor) -> None:
        peak = values.abs().amax((0, 2, 3))
        peaks[stream] = torch.maximum(peaks.get(stream, peak), peak)

    hooks = [
        reader.register_forward_pre_hook(lambda _, inputs, stream=stream: note(stream, inputs[0]))
        for stream in streams
        for reader in stream.readers
    ]
    hooks += [
        network.backbone.register_forward_hook(lambda *call, stream=stream: note(stream, call[2]))
        for stream in streams
        if stream.last
    ]
    for crop in crops:
        network.infer(crop[None])
    for hook in hooks:
        hook.remove()
    for stream, peak in peaks.items():
        gains = torch.where(peak > 0, peak.max() / peak, 1).clamp(max=_LARGEST_GAIN)
        if stream.last and not network.undo_feature_gains(gains):
            continue
        for norm in stream.norms:
            norm.weight.mul_(gains)
            norm.bias.mul_(gains)
        for reader in stream.readers:
            reader.weight /= gains[:, None, None]


def _streams(backbone: nn.Module) -> list[_Stream]:
    of: dict[fx.Node, _Stream] = {}
    for node in fx.Tracer().trace(backbone).nodes:
        step = backbone.get_submodule(node.target) if node.op == "call_module" else node.target
        read = [of[source] for source in node.all_input_nodes if source in of]
        if type(step) in _SCALE_FREE or step in _SCALE_FREE:
            if read and len(read) == len(node.args):
                of[node] = _joined(read, of)
                continue
        elif type(step) is nn.Conv2d and step.groups == 1 and read:
            read[0].readers.append(step)
            continue
        elif type(step) is nn.BatchNorm2d:
            of[node] = _Stream([step])
        for stream in read:
            stream.last |= node.op == "output"
            stream.fixed |= node.op != "output"
    return list(dict.fromkeys(of.values()))


def _joined(streams: list[_Stream], of: dict[fx.Node, _Stream]) -> _Stream:
    kept, *others = dict.fromkeys(streams)
    for other in others:
        kept.norms += other.norms
        kept.readers += other.readers
        kept.fixed |= other.fixed
        of.update({node: kept for node, stream in of.items() if stream is other})
    return kept
