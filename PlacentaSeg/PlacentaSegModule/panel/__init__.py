"""The Qt side: it shows what `guidance` decides and passes clicks on to `workflow`."""
