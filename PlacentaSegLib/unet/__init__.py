"""The 3D U-Net. `auto`, `config` and `preprocessing` import without torch."""
