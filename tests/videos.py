"""Writes and reads videos with PyAV alone."""

import av


def write_video(path, frames, codec="ffv1", stored="gray", given="gray", rate=10, rotation=0):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = stored
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=given)))
        file.mux(stream.encode())
    return path


def damage_jpeg(path, frame):
    """Zeroes one frame of a Motion JPEG file."""
    with av.open(str(path)) as file:
        packet = list(file.demux(video=0))[frame]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(bytes(packet.size))


def decode_video(path):
    """The RGB frames, and their rate."""
    with av.open(str(path)) as file:
        frames = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
        return frames, file.streams.video[0].average_rate
