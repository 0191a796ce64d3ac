"""A real RTSP camera on loopback, for the system's Python: `rtsp_server.py PORT PASSWORD`. It prints its port.

Each frame shows, as 16 stripes, the tick of the shared monotonic clock at which it was made. SIGUSR1 blocks the
sender for two seconds, after which the frames that queued up leave in a rush.
"""

import signal
import sys
import threading
import time

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

PIPELINE = (
    "( appsrc name=camera is-live=true do-timestamp=true format=time"
    " caps=video/x-raw,format=GRAY8,width=256,height=144,framerate=30/1 ! videoconvert ! video/x-raw,format=I420"
    " ! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=10"
    " ! queue name=network max-size-time=0 max-size-buffers=0 ! rtph264pay name=pay0 config-interval=-1 )"
)
cameras, stalled = [], threading.Event()


def film():
    while True:
        time.sleep(-time.monotonic() % (1 / 30))
        tick = round(time.monotonic() * 30)
        picture = b"".join(bytes([255 * (tick >> bit & 1)]) * 16 for bit in range(16)) * 144
        for camera in cameras[-1:]:
            camera.emit("push-buffer", Gst.Buffer.new_wrapped(picture))


def hold(*_):
    if stalled.is_set():
        time.sleep(2)
        stalled.clear()
    return Gst.PadProbeReturn.OK


def connect(_, media):
    media.get_element().get_by_name("network").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, hold)
    cameras.append(media.get_element().get_by_name("camera"))


Gst.init(None)
factory, server, guard = GstRtspServer.RTSPMediaFactory(), GstRtspServer.RTSPServer(), GstRtspServer.RTSPAuth()
factory.set_launch(PIPELINE)
factory.connect("media-configure", connect)
rights = "viewer, media.factory.access=true, media.factory.construct=true"
factory.add_role_from_structure(Gst.Structure.new_from_string(rights))
token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "viewer")
guard.add_basic(GstRtspServer.RTSPAuth.make_basic("admin", sys.argv[2]), token)
server.set_auth(guard)
server.set_address("127.0.0.1")
server.set_service(sys.argv[1])
server.get_mount_points().add_factory("/camera", factory)
server.attach(None)
GLib.unix_signal_add(0, signal.SIGUSR1, lambda: stalled.set() or True)
threading.Thread(target=film, daemon=True).start()
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
