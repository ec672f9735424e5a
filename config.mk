# Build variables. Override any of them on the command line: make CC=clang PREFIX=/usr

VERSION = 0.1.0
PREFIX ?= /usr/local

# DEBUG=1 builds into build/debug; SANITIZE=address (with UBSan) or thread into build/address
# or build/thread. WERROR=1 turns warnings into errors.
DEBUG ?= 0
SANITIZE ?=
WERROR ?= 0

JOBS ?= $(shell nproc)
PKG_CONFIG ?= pkg-config
LIBRARIES = ncursesw yaml-0.1 libpcre2-8 libutf8proc libcurl md4c sqlite3 jansson libmd

# What `make setup` installs on Debian and Ubuntu.
PACKAGES = build-essential pkg-config ca-certificates libncurses-dev libyaml-dev libpcre2-dev \
	libutf8proc-dev libcurl4-openssl-dev libmd4c-dev libsqlite3-dev libjansson-dev \
	libmd-dev libcriterion-dev tmux

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 \
	-Wno-format-nonliteral
