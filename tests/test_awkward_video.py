"""The awkward files of the test data, through every step that reads video."""

import av
import numpy as np
import pytest
import zarr
from footage import read_video

from engage_cli.formats.store import Store

SOUND = {
    **dict.fromkeys(["base", "audiofirst", "latestart", "vfr", "skipped"], (192, 128, 3.0)),
    **dict.fromkeys(["live", "reschange"], (192, 128, 3.0)),
    "editlist": (192, 128, 1.5),
    "rot90": (128, 192, 3.0),
    "sar": (192, 108, 3.0),
    "interlaced": (256, 144, 2.0),
    "hlg": (192, 128, 0.5),
    "av1": (192, 128, 0.5),
    "odd": (191, 127, 1.0),
    "w854": (854, 480, 0.1),
    "counter": (64, 64, 4.0),
    "truncated": (192, 128, 1.8),
}
CAUSES = [
    "truncated.mp4: is damaged: truncated at 0:00:01.8",
    "corrupt.mp4: is damaged at 0:00:00.0",
    "nomoov.mp4: is an unfinished recording",
    "audioonly.mp4: has no video stream",
    "oneframe.mp4: has only one frame",
]


@pytest.mark.parametrize(
    ("words", "store"),
    [
        ("normalize -o clips", None),
        ("normalize -o out.zarr", "out.zarr"),
        ("detect", None),
        ("flow -o out.zarr", "out.zarr"),
        ("flow -o out.zarr --preset paper --method lucas-kanade --size 32", "out.zarr"),
        ("embed-scene -o out.zarr", "out.zarr"),
        ("extract -o out", "out/tubes.zarr"),
    ],
)
def test_every_step_gives_the_right_result(engage, quick, data, tmp_path, words, store):
    result = engage(*words.split(), data / "awkward", status=3)
    records = Store(tmp_path / store).clips().values() if store else result.lines
    found = {record["clip"]: record for record in records}
    assert sorted(found) == sorted(SOUND)
    for clip, (width, height, seconds) in SOUND.items():
        assert found[clip]["size"] == [width, height], clip
        assert found[clip]["seconds"] == pytest.approx(seconds, abs=0.02), clip
        assert found[clip]["start"] == 0
    for cause in CAUSES:
        assert cause in result.err


def test_skip_bad_makes_the_status_zero(engage, data):
    result = engage("normalize", data / "awkward/nomoov.mp4", "-o", "clips", "--skip-bad")
    assert "unfinished recording" in result.err


def test_the_frame_at_a_time_is_the_right_one(engage, data):
    engage("normalize", data / "awkward/counter.mp4", "-o", "frames.zarr", "--rate", 10)
    levels = zarr.open("frames.zarr")["counter"][:].mean((1, 2, 3))
    np.testing.assert_allclose(levels, 2 * 3 * np.arange(40), atol=1.1)


def test_a_changed_size_is_fitted_and_not_stretched(engage, data):
    engage("normalize", data / "awkward/reschange.ts", "-o", "frames.zarr")
    lit = np.flatnonzero(zarr.open("frames.zarr")["reschange"][45].max((0, 2)) > 30)
    assert len(lit) == pytest.approx(128 * 128 / 192, abs=2)
    assert lit.mean() == pytest.approx(95.5, abs=1)


def test_hdr_gains_contrast_and_loses_its_location(engage, data, tmp_path):
    source = data / "awkward/hlg.mov"
    with av.open(str(source)) as container:
        (location,) = {v for k, v in container.metadata.items() if "location" in k.lower()}
    result = engage("normalize", source, "-o", "clips")
    assert location[1:6].encode() not in (tmp_path / "clips/hlg.mp4").read_bytes()
    assert location[1:6] not in result.out
    assert read_video("clips/hlg.mp4")[0][0].std() > 1.2 * read_video(source)[0][0].std()


def test_interlaced_frames_have_no_combing(engage, data):
    source = data / "awkward/interlaced.MTS"
    engage("normalize", source, "-o", "frames.zarr")

    def combing(frames):
        return np.abs(np.diff(np.array(frames, float), 2, axis=1)).mean()

    raw = read_video(source, (256, 144))[0]
    assert combing(zarr.open("frames.zarr")["interlaced"][:]) < 0.5 * combing(raw)
