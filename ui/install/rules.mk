# Installing and packaging.
#
#   make install, make uninstall    under PREFIX, staged in DESTDIR
#   make dist                       the source, as build/tellm-VERSION.tar.gz
#   make deb                        build/tellm_VERSION_ARCHITECTURE.deb

# Not every shell expands the ~ in PREFIX=~/.local.
INSTALLED = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
ZSH_COMPLETIONS ?= share/zsh/site-functions
DEB_MAINTAINER ?= tellm <root@localhost>
MAN_PAGES = $(wildcard man/*.[15])

# Each is SOURCE:DESTINATION.
INSTALL_FILES = ui/install/config.yaml:share/doc/tellm/config.yaml \
	LICENSE:share/doc/tellm/copyright \
	$(foreach page,$(MAN_PAGES),$(page):share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page)))
INSTALL_COMPLETIONS = bash:share/bash-completion/completions/tellm \
	zsh:$(ZSH_COMPLETIONS)/_tellm fish:share/fish/vendor_completions.d/tellm.fish

.PHONY: install uninstall dist deb

# The completions go straight to their place, so that `sudo make install` adds nothing to build/.
install: all
	@install -D -m 755 $(BUILD)/tellm "$(INSTALLED)/bin/tellm"
	@for pair in $(INSTALL_FILES); do \
		install -D -m 644 $${pair%:*} "$(INSTALLED)/$${pair#*:}" || exit; done
	@for pair in $(INSTALL_COMPLETIONS); do \
		script=$$($(BUILD)/tellm completions $${pair%:*}) && printf '%s\n' "$$script" | \
		install -D -m 644 /dev/stdin "$(INSTALLED)/$${pair#*:}" || exit; done
	@echo "INSTALL $(INSTALLED)/bin/tellm"

uninstall:
	@for pair in :bin/tellm $(INSTALL_FILES) $(INSTALL_COMPLETIONS); do \
		rm -f "$(INSTALLED)/$${pair#*:}" || exit; done
	@rm -rf "$(INSTALLED)/share/doc/tellm"
	@echo "UNINSTALL $(INSTALLED)/bin/tellm"

DIST = $(BUILD)/tellm-$(VERSION).tar.gz
DIST_FILES = $(wildcard Makefile config.mk README.md LICENSE .ci .clang-* .gitignore .ruff.toml) \
	$(SOURCE_FOLDERS) man

dist:
	@mkdir -p $(BUILD)
	@tar --create --gzip --file $(DIST) --sort=name --owner=0 --group=0 --numeric-owner \
		--exclude=__pycache__ \
		--transform='s|^|tellm-$(VERSION)/|S' $(DIST_FILES)
	@echo "DIST $(DIST)"

DEB_WORK = $(BUILD)/deb
DEB_ROOT = $(DEB_WORK)/debian/tellm
DEB_ARCHITECTURE = $(shell dpkg --print-architecture)
DEB = $(BUILD)/tellm_$(VERSION)_$(DEB_ARCHITECTURE).deb

# dpkg-shlibdeps names the packages of the libraries that the program links, and wants to find a
# debian/control to do so.
deb: all
	@rm -rf $(DEB_WORK)
	@install -d -m 755 $(DEB_ROOT) $(DEB_ROOT)/DEBIAN
	@$(MAKE) --silent install DESTDIR=$(DEB_ROOT) PREFIX=/usr \
		ZSH_COMPLETIONS=share/zsh/vendor-completions >/dev/null
	@strip $(DEB_ROOT)/usr/bin/tellm
	@gzip -9n $(DEB_ROOT)/usr/share/man/man?/*
	@printf 'Source: tellm\n\nPackage: tellm\nArchitecture: any\n' >$(DEB_WORK)/debian/control
	@libraries=$$(cd $(DEB_WORK) && dpkg-shlibdeps --warnings=0 -O debian/tellm/usr/bin/tellm) && \
	sed -e 's/@VERSION@/$(VERSION)/; s/@ARCHITECTURE@/$(DEB_ARCHITECTURE)/' \
		-e 's/@MAINTAINER@/$(DEB_MAINTAINER)/' -e "s/@LIBRARIES@/$${libraries#*=}/" \
		-e "s/@SIZE@/$$(du -sk $(DEB_ROOT)/usr | cut -f1)/" ui/install/control >$(DEB_ROOT)/DEBIAN/control
	@dpkg-deb --root-owner-group --build $(DEB_ROOT) $(DEB) >/dev/null
	@echo "DEB $(DEB)"
