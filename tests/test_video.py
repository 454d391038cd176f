"""Reading video of every kind, on files that the tests make."""

import os
import socket
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import zarr
from fakes import SMALL, blocks, contents, counter, number_in, spoil, texture
from footage import write_video
from hypothesis import given, settings
from hypothesis import strategies as st

from engage_cli.formats.store import Store
from engage_cli.runtime.reporter import Reporter
from engage_cli.video.clips import cut, window_edges
from engage_cli.video.find import find_sources
from engage_cli.video.picture import View
from engage_cli.video.recording import open_recording
from engage_cli.video.sample import Sample, read_clips
from engage_cli.video.timeline import repair_times


def opened(path):
    return open_recording(find_sources([path], Reporter())[0])


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("flip", ["", "hflip", "vflip"])
def test_any_rotation_or_flip_comes_out_upright(engage, degrees, flip):
    picture = texture()
    flips = {flip: True} if flip else {}
    write_video("v.mp4", [picture] * 3, prepare=lambda s: s.set_display_rotation(degrees, **flips))
    engage("normalize", "v.mp4", "-o", "frames.zarr")
    wanted = np.rot90(picture, degrees // 90)
    wanted = {"": wanted, "hflip": wanted[:, ::-1], "vflip": wanted[::-1]}[flip]
    found = zarr.open("frames.zarr")["v"][0]
    assert found.shape == wanted.shape
    assert np.abs(found - wanted.astype(int)).mean() < 6


OPEN_GOP = {"x264-params": "keyint=50:open-gop=1:bframes=3:b-adapt=0:scenecut=0"}


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *[(f"v.{end}", "libx264", OPEN_GOP) for end in ("mp4", "mkv", "ts", "flv", "avi", "h264")],
        ("v.mp4", "libx264", {"g": "9999", "sc_threshold": "0"}),
        ("v.mov", "libx265", {"x265-params": "log-level=0:keyint=45", "preset": "ultrafast"}),
        ("v.webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8"}),
        ("v.webm", "libvpx", {"deadline": "realtime", "cpu-used": "8", "threads": "1"}),
        ("v.avi", "mpeg4", {"bf": "2"}),
        ("v.mpg", "mpeg2video", {"bf": "2"}),
        ("v.wmv", "wmv2", {}),
        ("v.mov", "mjpeg", {}),
        ("v.mov", "prores", {}),
    ],
)
def test_each_window_gets_the_frames_of_its_time(tmp_path, name, codec, options):
    recording = opened(counter(tmp_path / name, 675, 25, codec=codec, options=options))
    assert recording.seconds == pytest.approx(27, abs=0.05)
    assert recording.truncation() is None
    clips = cut(recording, "default", 10)
    assert [clip.id for clip in clips] == ["v@000000", "v@000010", "v@000020"]

    def sample(clip):
        return Sample(View(clip.size), clip.nearest(np.array([0, 0.04, 3.2, 6.96])))

    for run in (clips, clips[1:2], clips[2:]):  # Decoded in one go, and by seeking.
        for clip, (frames,) in zip(run, read_clips(run, [sample]), strict=True):
            first = round(clip.start * 25)
            assert [number_in(p) - first for p in frames.pictures] == [0, 1, 80, 174]


@pytest.mark.parametrize("rate", [2, 7.5, 24, Fraction(30000, 1001), 120])
def test_any_rate_gives_the_same_speed(engage, rate):
    wide = texture((600, 240))
    count = round(2 * rate)
    write_video(
        "v.mp4", (wide[:, round(120 - 30 * n / rate) :][:, :320] for n in range(count)), rate
    )
    engage("flow", "v.mp4", "-o", "flow.zarr")
    field = zarr.open("flow.zarr")["v"][:].astype(float)
    assert len(field) == 10
    assert np.median(field, (2, 3)).mean(0) == pytest.approx([30, 0], abs=1.5)


def test_4k(engage):
    write_video(
        "v.mp4", [texture().repeat(34, 0).repeat(40, 1)[:2160]] * 2, options={"preset": "ultrafast"}
    )
    engage("flow", "v.mp4", "-o", "flow.zarr")
    assert zarr.open("flow.zarr")["v"].attrs["size"] == [3840, 2160]


def test_frames_over_the_limit_are_refused(engage):
    write_video("v.avi", [np.zeros((16, 8208, 3), np.uint8)] * 2, codec="mjpeg")
    assert "over the limit of 8192" in engage("flow", "v.avi", "-o", "f.zarr", status=3).err


@pytest.mark.parametrize("name", ["v.mkv", "v.ts"])
def test_other_streams_ahead_of_the_video(engage, name):
    with av.open(name, "w") as out, av.open(str(blocks("plain.mkv"))) as source:
        if name == "v.ts":
            out.add_data_stream("bin_data")
        else:
            cover = av.VideoFrame.from_ndarray(texture((200, 200)), "rgb24").to_image()
            cover.save("cover.jpg")
            out.add_attachment("cover.jpg", "image/jpeg", Path("cover.jpg").read_bytes())
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    (line,) = engage("normalize", name, "-o", "clips").lines
    assert (line["size"], line["seconds"]) == ([96, 64], 2.0)


def test_a_gap_holds_no_motion_and_the_paper_rejects_it(engage, quick):
    blocks("v.mkv", times=np.r_[0:2:0.1, 6:8:0.1])
    engage("extract", "v.mkv", "-o", "features")
    present = contents("features/tubes.zarr")["v"][0, :, -1]
    assert present[:9].all() and present[31:].all() and not present[11:29].any()
    assert engage("normalize", "v.mkv", "-o", "clips").lines[0]["changed"]["gaps"] == [[1.9, 6.0]]
    paper = engage("normalize", "v.mkv", "-o", "paper", "--preset", "paper", status=3)
    assert "no frame for 4.1 s after 0:00:01.9" in paper.err


def test_windows_without_frames_are_named(engage, quick):
    blocks("v.mkv", times=np.r_[0:9:0.2, 21:30:0.2])
    result = engage("detect", "v.mkv", status=3)
    assert [line["clip"] for line in result.lines] == ["v@000000", "v@000020"]
    assert "from 0:00:10.0 to 0:00:20.0" in result.err


@pytest.mark.parametrize("through", ["", "clips", "clips.zarr"])
def test_damage_costs_only_its_window(engage, quick, through):
    spoil(blocks("v.mp4", 30, options={"x264-params": "keyint=10:scenecut=0"}), 14)
    if through:
        assert "damaged from 0:00:1" in engage("normalize", "v.mp4", "-o", through, status=3).err
    for _ in range(2):
        result = engage("extract", through or "v.mp4", "-o", "features", *SMALL, status=3)
        assert "damaged at 0:00:14.0" in result.err
        assert list(contents("features/tubes.zarr")) == ["v@000000", "v@000020"]
    assert "nothing new; 2 already done" in result.err


@pytest.mark.parametrize(
    ("name", "codec", "mux"),
    [
        ("v.mp4", "libx264", {"movflags": "faststart"}),
        ("v.mkv", "libx264", {}),
        ("v.avi", "mjpeg", {}),
    ],
)
def test_a_cut_file_keeps_its_sound_windows(engage, name, codec, mux):
    path = blocks(name, 40, codec=codec, mux=mux, options={"g": "10"})
    os.truncate(path, int(path.stat().st_size * 0.7))
    result = engage("flow", name, "-o", "flow.zarr", "--size", 64, status=3)
    assert "truncated at 0:00:2" in result.err
    clips = Store(Path("flow.zarr")).clips()
    assert list(clips)[:2] == ["v@000000", "v@000010"]
    assert sum(clip["seconds"] for clip in clips.values()) < 30


def test_folders_as_users_have_them(engage):
    names = ["Low/My Clip.MP4", "Low/课堂 1.Mov", "cafe\u0301/a.b.mkv", "100% [x]/it's: -1.avi"]
    for name in names:
        blocks(Path("raw", name), 0.3)
    for clutter in (
        ".DS_Store",
        "Low/._My Clip.MP4",
        "Thumbs.db",
        "__MACOSX/a.mp4",
        "$RECYCLE.BIN/b.mp4",
    ):
        Path("raw", clutter).parent.mkdir(exist_ok=True)
        Path("raw", clutter).write_bytes(b"\0\5\26\7")
    Path("raw/Low/loop").symlink_to("..")
    wanted = ["100% [x]/it's: -1", "Low/My Clip", "Low/课堂 1", "caf\xe9/a.b"]
    assert (
        sorted(line["clip"] for line in engage("normalize", "raw", "-o", "clips").lines) == wanted
    )
    engage("flow", "clips", "-o", "flow.zarr")
    assert sorted(contents("flow.zarr")) == wanted


@pytest.mark.parametrize("other", ["a.mov", "A.mkv", "a/b.mp4", "a@000010.mp4"])
def test_clashing_ids_name_both_files(engage, other):
    blocks("raw/a.mp4", 0.3), blocks(f"raw/{other}", 0.3)
    error = engage("flow", "raw", "-o", "flow.zarr", status=1).err
    assert "raw/a.mp4" in error and f"raw/{other}" in error


def test_bad_files_do_not_stop_the_others(engage):
    blocks("raw/good.mp4", 0.3)
    Path("raw/empty.mp4").touch()
    Path("raw/text.avi").write_text("not a video\n" * 99)
    Path("raw/gone.mp4").symlink_to("nowhere")
    os.mkfifo("raw/pipe.mp4")
    error = engage("flow", "raw", "-o", "flow.zarr", status=3).err
    assert all(f"{name}: is" in error for name in ("empty.mp4", "text.avi", "gone.mp4", "pipe.mp4"))
    assert list(contents("flow.zarr")) == ["good"]


def test_no_input_opens_a_connection(engage):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v.ts"
        Path("list.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n")
        Path("joined.mp4").write_text(f"ffconcat version 1.0\nfile '{url}'\n")
        result = engage("flow", "list.m3u8", "joined.mp4", "-o", "flow.zarr", status=3)
        assert result.err.count("is a playlist") == 2
        assert "Only local files" in engage("flow", url, "-o", "flow.zarr", status=2).err
        blocks(url, 0.3)  # The folder "http:" on this disk.
        engage("flow", url, "-o", "flow.zarr")
        with pytest.raises(BlockingIOError):
            server.accept()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.floats(15.001, 10_000), st.integers(1, 120))
def test_windows_cover_everything_with_no_short_tail(seconds, window):
    edges = window_edges(seconds, window)
    lengths = np.diff(edges)
    assert (edges[0], edges[-1]) == (0, seconds)
    assert (lengths[:-1] == window).all()
    assert min(window / 2, seconds) - 1e-6 <= lengths[-1] <= 1.5 * window


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.none() | st.integers(-(10**6), 10**6), min_size=2, max_size=40))
def test_any_timestamps_become_increasing_times_from_zero(stamps):
    times = repair_times(stamps, 1 / 1000, 25)
    assert len(times) == len(stamps) and times[0] == 0 and (np.diff(times) > 0).all()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(9, 900), min_size=2, max_size=90), st.sampled_from([0, 7.5, 320]))
def test_every_frame_is_in_one_window_at_its_own_time(tmp_path_factory, steps, first):
    times = np.cumsum([0, *steps]) / 1000
    path = counter(tmp_path_factory.mktemp("v") / "v.mkv", len(times), times=first + times)
    clips = cut(opened(path), "default", 10)
    assert np.concatenate([clip.frames for clip in clips]).tolist() == list(range(len(times)))
    assert np.concatenate([clip.start + clip.times for clip in clips]) == pytest.approx(times)


def test_restarted_timestamps_follow_on(tmp_path):
    part = counter(tmp_path / "part.ts", 60).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    assert opened(tmp_path / "joined.ts").seconds == pytest.approx(4, abs=0.01)


def test_reserved_colour_tags_are_read(engage):
    def reserve(stream):
        codec = stream.codec_context
        codec.colorspace = codec.color_trc = codec.color_primaries = 3

    write_video("v.mkv", [texture()] * 2, codec="libvpx-vp9", prepare=reserve)
    write_video("w.mp4", [texture()] * 2, prepare=reserve)
    engage("normalize", "v.mkv", "w.mp4", "-o", "frames.zarr")
    for frames in contents("frames.zarr").values():
        assert np.abs(frames[0] - texture().astype(int)).mean() < 8
