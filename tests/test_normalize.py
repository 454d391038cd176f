from pathlib import Path

import av
import numpy as np
import pytest
import zarr
from fakes import assert_same, blocks, contents, counter, number_in, texture
from footage import read_video, write_video

from engage_cli.steps.normalize import normalize


@pytest.mark.parametrize(
    ("frames", "rate", "wanted"),
    [
        (45, 15, [n % 90 // 2 for n in range(300)]),
        (420, 30, list(range(60, 360))),
        (600, 60, list(range(0, 600, 2))),
    ],
    ids=["resampled and looped", "centre cut", "halved"],
)
def test_the_papers_clip(engage, frames, rate, wanted):
    counter("v.mp4", frames, rate)
    (line,) = engage("normalize", "v.mp4", "-o", "c.zarr", "--preset", "paper", "--size", 96).lines
    clip = zarr.open("c.zarr")["v"][:]
    assert [number_in(picture) for picture in clip] == wanted
    assert clip.shape == (300, 96, 96, 3)
    assert not clip[:, :16].any() and not clip[:, 80:].any() and clip[:, 16:80].min() > 0
    assert line["seconds"] == frames / rate and line["changed"]["letterboxed"]


def test_later_steps_inherit_the_preset_and_the_original(engage, quick):
    source = blocks("raw/v.mp4", 3).resolve()
    engage("normalize", "raw", "-o", "clips", "--preset", "paper")
    frames, rate = read_video("clips/v.mp4")
    assert (len(frames), rate, frames[0].shape) == (300, 30, (224, 224, 3))
    (line,) = engage("detect", "clips").lines
    assert (line["settings"]["preset"], line["source"], line["seconds"]) == (
        "paper",
        str(source),
        3,
    )
    assert len(line["frames"]) == 300
    (line,) = engage("detect", "clips", "--preset", "default").lines
    assert line["frames"][-1]["t"] == pytest.approx(2.9)
    assert "different presets" in engage("detect", "clips", blocks("w.mp4"), status=2).err


def test_a_long_recording_stays_whole_in_the_paper_preset(engage, quick):
    blocks("v.mp4", 23)
    engage("normalize", "v.mp4", "-o", "clips", "--preset", "paper", "--size", 64)
    lines = engage("detect", "clips", "--rate", 1).lines
    assert [(line["clip"], line["seconds"]) for line in lines] == [
        ("v@000000", 10),
        ("v@000010", 13),
    ]


@pytest.mark.parametrize("output", ["clips", "clips.zarr"])
def test_repeated_frames_do_not_change_motion(engage, output):
    wide = texture((400, 128))
    write_video("v.mp4", (wide[:, 4 * n :][:, :192] for n in range(9)), 3)
    engage("normalize", "v.mp4", "-o", output, "--rate", 30)
    engage("flow", output, "-o", "flow.zarr")
    speeds = np.median(contents("flow.zarr")["v"][:, 0].astype(float), (1, 2))
    assert speeds == pytest.approx([-12] * 15, abs=0.6)


def test_no_sound_and_no_tags(engage):
    with av.open("v.mp4", "w") as out, av.open(str(blocks("plain.mp4"))) as source:
        out.metadata["title"] = "Class 7b"
        sound = out.add_stream("aac", 8000, layout="mono")
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux(video=0) if packet.size):
            packet.stream = stream
            out.mux(packet)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "f"), "fltp", "mono")
        silence.sample_rate = 8000
        out.mux(sound.encode(silence) + sound.encode(None))
    engage("normalize", "v.mp4", "-o", "clips")
    with av.open("clips/v.mp4") as result:
        assert [stream.type for stream in result.streams] == ["video"]
    assert b"Class 7b" not in Path("clips/v.mp4").read_bytes()
    assert [path.name for path in Path("clips").iterdir()] == ["v.mp4"]


@pytest.mark.parametrize("output", ["clips", "clips.zarr"])
def test_running_again(engage, output):
    blocks("raw/a.mp4", 0.5), blocks("raw/b.mp4", 0.5)
    first = engage("normalize", "raw", "-o", output)
    again = engage("normalize", "raw", "-o", output)
    assert again.out == first.out and "nothing new; 2 already done" in again.err
    blocks("raw/b.mp4", 0.8)
    replaced = engage("normalize", "raw", "-o", output, "--overwrite").lines
    assert [line["seconds"] for line in replaced] == [0.5, 0.8]
    assert "other settings" in engage("normalize", "raw", "-o", output, "--size", 48, status=1).err
    lines = engage("normalize", "raw", "-o", output, "--size", 48, "--overwrite").lines
    assert [line["size"] for line in lines] == [[48, 32]] * 2


def test_inputs_and_strangers_are_never_replaced(engage):
    original, stranger = blocks("raw/a.mp4", 0.5), blocks("mine/a.mp4", 0.3)
    before = original.read_bytes(), stranger.read_bytes()
    engage("normalize", "raw", "-o", "raw", "--overwrite", status=2)
    engage("normalize", "raw/a.mp4", "-o", "raw", "--overwrite", status=2)
    engage("normalize", "raw", "-o", "mine", "--overwrite", status=1)
    assert (original.read_bytes(), stranger.read_bytes()) == before


def test_an_output_inside_the_input_is_not_read_back(engage):
    blocks("raw/a.mp4", 0.5)
    for _ in range(2):
        assert [line["clip"] for line in engage("normalize", "raw", "-o", "raw/out").lines] == ["a"]


def test_frames_give_the_features_of_their_video(engage):
    write_video("v.mp4", (texture((200, 64))[:, n:][:, :96] for n in range(10)), 5)
    engage("normalize", "v.mp4", "-o", "clips.zarr")
    engage("flow", "v.mp4", "-o", "a.zarr"), engage("flow", "clips.zarr", "-o", "b.zarr")
    a, b = (
        np.median(contents(s)["v"].astype(float), (2, 3)).round(0) for s in ("a.zarr", "b.zarr")
    )
    assert_same({"v": a}, {"v": b})
    assert a.tolist() == [[-5, 0]] * 10


def test_a_stopped_job_leaves_a_folder_that_readers_refuse(engage):
    blocks("raw/a.mp4", 0.5), blocks("raw/b.mp4", 0.5, seed=1)
    job = normalize(["raw"], "clips")
    next(job), job.close()
    engage("normalize", "raw", "-o", "clips", "--shard", "1/2")
    assert "clips is unfinished" in engage("flow", "clips", "-o", "f.zarr", status=1).err
    engage("normalize", "raw", "-o", "clips")
    engage("flow", "clips", "-o", "f.zarr")
