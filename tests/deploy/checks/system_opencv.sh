#!/usr/bin/env bash
# The runtime's tests on the system's OpenCV, with real GStreamer pipelines. Arguments go to pytest.
# Needs Debian's python3-opencv, python3-venv, python3-gi, gir1.2-gst-rtsp-server-1.0, gstreamer1.0-tools,
# gstreamer1.0-libav and gstreamer1.0-plugins-{base,good,bad,ugly}.
# shellcheck source=tests/deploy/checks/common.sh
source "$(dirname "$0")/common.sh"

test_venv /usr/bin/python3 "$(/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')" \
    --system-site-packages
"$work/venv/bin/python" -c 'from vehicle_det.stream.gstreamer import has_gstreamer; assert has_gstreamer()'
runtime_tests "$@"
