"""YuNet on torch, against ONNX's own evaluator of the published graph."""

import numpy as np
import onnx
import pytest
import torch
from fakes import texture
from footage import first_frame
from onnx.reference import ReferenceEvaluator
from seeded import save_seeded_yunet

from engage_cli.backbones.yunet import FaceDetector
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.weights import weights_of

YUNET = weights_of("yunet")


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def detector():
    return FaceDetector(YUNET, torch.device("cpu"))


def test_every_cell_has_the_box_and_score_of_the_published_graph(yunet):
    width, height = 64, 32
    pixels = texture((width, height)).transpose(2, 0, 1)[None].astype(np.float32)
    graph = ReferenceEvaluator(str(yunet))
    outputs = dict(zip(graph.output_names, graph.run(None, {"input": pixels}), strict=True))
    wanted = []
    for stride in (32, 16, 8):
        is_face, is_object, box = (
            outputs[f"{name}_{stride}"][0] for name in ("cls", "obj", "bbox")
        )
        rows, columns = np.divmod(np.arange(len(box)), width // stride)
        centres = (np.c_[columns, rows] + box[:, :2]) * stride
        reach = np.exp(box[:, 2:]) * stride / 2
        wanted.append(np.c_[centres - reach, centres + reach, np.sqrt(is_face * is_object)])
    (found,) = detector().network(torch.from_numpy(pixels))
    np.testing.assert_allclose(found, np.concatenate(wanted), rtol=1e-3, atol=1e-3)


def test_the_network_gets_blue_first_and_whole_cells(yunet):
    faces = detector()
    given = []
    faces.network.register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    picture = texture((70, 40))
    faces(torch.from_numpy(picture)[None])
    assert given[0].shape == (1, 3, 64, 96)
    np.testing.assert_array_equal(given[0][0, :, :40, :70], picture[..., ::-1].transpose(2, 0, 1))


def test_each_face_of_a_room_is_found_once(yunet, data):
    picture = first_frame(data / "people/classroom.mp4", (640, 360))
    room, wall = detector()(torch.from_numpy(np.stack([picture, np.full_like(picture, 128)])))
    assert (room.scores > 0.6).sum() == 4 and len(wall.scores) == 0


def test_the_seeded_one_has_the_same_layers_and_finds_nobody(yunet, tmp_path, monkeypatch):
    trained = detector()
    save_seeded_yunet(tmp_path / YUNET.file)
    monkeypatch.setenv("ENGAGE_MODELS", str(tmp_path))
    seeded = detector()
    assert str(seeded.network) == str(trained.network)
    assert len(seeded(torch.from_numpy(texture())[None])[0].boxes) == 0


@pytest.mark.parametrize(
    "content", [b"<html>Not found</html>", onnx.ModelProto().SerializeToString()]
)
def test_another_file_under_its_name_is_refused(tmp_path, monkeypatch, content):
    (tmp_path / YUNET.file).write_bytes(content)
    monkeypatch.setenv("ENGAGE_MODELS", str(tmp_path))
    with pytest.raises(EngageError, match="Delete it"):
        detector()
