VERSION = 0.1.0
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
# yes: leave the name notify-send to the desktop's program. See scripts/install.
BESIDE_LIBNOTIFY ?= no

PACKAGES = glib-2.0 gmime-3.0 jansson sqlite3 libpq libmariadb libcurl libsodium libmicrohttpd libcrypto
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lcsv -lm

# The README states these too.
LEAST_VERSIONS = glib-2.0 >= 2.74, gmime-3.0 >= 3.2, jansson >= 2.14, sqlite3 >= 3.38, libpq >= 14, \
	libcurl >= 7.87, libsodium >= 1.0.18, libmicrohttpd >= 0.9.75, libcrypto >= 3.0, \
	libmariadb >= 3.3
ifneq ($(filter-out clean uninstall version,$(or $(MAKECMDGOALS),all)),)
ifneq ($(shell $(PKG_CONFIG) --print-errors --exists '$(LEAST_VERSIONS)' && echo met),met)
$(error a library is missing or too old; the README has the least versions)
endif
endif

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
# The packager's flags come after ours, and so prevail. Fortifying needs the optimiser, and hides
# errors from a sanitizer.
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection
GIVEN = $(CPPFLAGS) $(CFLAGS)
ifeq ($(findstring _FORTIFY_SOURCE,$(GIVEN))$(findstring -fsanitize,$(GIVEN)),)
ifneq ($(filter-out -O0,$(lastword $(filter -O%,$(GIVEN)))),)
HARDENING += -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
endif
endif
ALL_CPPFLAGS = -D_GNU_SOURCE -DNOTIFY_VERSION='"$(VERSION)"' -Icommon -I$(BUILD)/gen \
	$(PACKAGE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) $(HARDENING) $(CFLAGS)
# With the archive, --as-needed leaves each program only the libraries that it calls.
ALL_LDFLAGS = -pie -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
PROGRAMS = $(basename $(notdir $(wildcard cmd/notify-*)))
UNIT_TESTS = $(patsubst test/unit/%.c,$(BUILD)/test/%,$(wildcard test/unit/*.c))
REPLAYS = $(patsubst test/fuzz/%.c,$(BUILD)/replay/%,$(wildcard test/fuzz/*.c))
LIBRARY = $(BUILD)/libnotify.a
SCHEMAS = $(BUILD)/gen/schema.inc

define link
@mkdir -p $(@D)
$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(LIBRARY) $(PACKAGE_LIBS) $(LDLIBS)
endef

all: $(PROGRAMS:%=$(BUILD)/bin/%)

unit-tests: $(UNIT_TESTS) $(REPLAYS)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,common/*/*.c common/*/*/*.c)
	rm -f $@
	$(AR) qcs $@ $^

ifneq ($(findstring -fsanitize=thread,$(CFLAGS)),)
$(LIBRARY): $(call objects,test/tsan.c)
endif

$(BUILD)/obj/common/ledger/schema.o: $(SCHEMAS)

# Each file of schema/ as {"sqlite/001", its bytes}. The folders are listed to notice a removal.
$(SCHEMAS): $(wildcard schema/*/ schema/*/queries/ schema/*/*.sql schema/*/queries/*.sql)
	@mkdir -p $(@D)
	for name in $(patsubst schema/%.sql,%,$(sort $(filter %.sql,$^))); do \
		echo "{\"$$name\", (const unsigned char[]){" && \
		od -An -v -tu1 schema/$$name.sql | sed 's/[0-9][0-9]*/&,/g' && echo '0}},'; \
	done >$@

.SECONDEXPANSION:
$(BUILD)/bin/%: $$(call objects,cmd/$$*.c cmd/$$*/*.c) $(LIBRARY)
	$(link)

$(BUILD)/test/%: $(BUILD)/obj/test/unit/%.o $(LIBRARY)
	$(link)

$(BUILD)/replay/%: $(BUILD)/obj/test/fuzz/%.o $(BUILD)/obj/test/replay.o $(LIBRARY)
	$(link)

$(BUILD)/fuzzers/%: $(BUILD)/obj/test/fuzz/%.o $(LIBRARY)
	$(link) -fsanitize=fuzzer

$(BUILD)/replay/roster $(BUILD)/fuzzers/roster: \
	$(call objects,$(addprefix cmd/notify-contact/,roster.c sheet.c values.c))

# TIDY_STEPS bounds how far the static analyser follows the paths through one function.
TIDY_STEPS ?= 225000
tidy/%: $(SCHEMAS)
	clang-tidy --quiet $* -- $(ALL_CPPFLAGS) -std=c11 -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS)

install: all
install uninstall:
	@BUILD='$(BUILD)' PROGRAMS='$(PROGRAMS)' DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' \
	BINDIR='$(BINDIR)' DATADIR='$(DATADIR)' MANDIR='$(MANDIR)' \
	BESIDE_LIBNOTIFY='$(BESIDE_LIBNOTIFY)' scripts/install $@

version:
	@echo $(VERSION)

clean:
	rm -rf $(BUILD)

.PHONY: all unit-tests install uninstall version clean
.SECONDARY:
.DELETE_ON_ERROR:

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
