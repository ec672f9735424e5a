ARCHIVE_OBJECTS += $(call objects,$(wildcard cpu/*.c))
