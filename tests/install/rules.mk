# `make test-install` builds the packages and installs them, all in scratch folders. It needs git,
# man and dpkg-dev, and clang for the second of its two builds.
$(eval $(call suite_rules,install))

test-install: export TARBALL = $(abspath $(DIST))
test-install: dist
