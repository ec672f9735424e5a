# The CUDA device, or its stand-in.
ARCHIVE_OBJECTS += $(call objects,gpu/absent.c)
