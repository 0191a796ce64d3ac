"""Where frames come from: files, cameras, streams and ROS bags."""
