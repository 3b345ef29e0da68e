VERSION = 0.1.0
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

PACKAGES = glib-2.0 gmime-3.0 jansson sqlite3 libpq libcurl libsodium libmicrohttpd
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lcsv -lm

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
ALL_CPPFLAGS = -D_GNU_SOURCE -DNOTIFY_VERSION='"$(VERSION)"' -Icommon -I$(BUILD)/gen \
	$(PACKAGE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) $(CFLAGS)
# With the archive, --as-needed leaves each program only the libraries that it calls.
ALL_LDFLAGS = -Wl,--as-needed $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
PROGRAMS = $(basename $(notdir $(wildcard cmd/notify-*)))
UNIT_TESTS = $(patsubst test/unit/%.c,$(BUILD)/test/%,$(wildcard test/unit/*.c))
LIBRARY = $(BUILD)/libnotify.a

all: $(PROGRAMS:%=$(BUILD)/bin/%)

unit-tests: $(UNIT_TESTS)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,common/*/*.c)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/common/ledger/schema.o: $(BUILD)/gen/schema/sqlite.inc $(BUILD)/gen/schema/postgres.inc

.SECONDEXPANSION:
# A dialect's migrations, in order, as the bytes of a C string.
$(BUILD)/gen/schema/%.inc: $$(sort $$(wildcard schema/$$*/*.sql))
	@mkdir -p $(@D)
	{ od -An -v -tu1 $^ && echo 0; } | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/bin/%: $$(call objects,cmd/$$*.c cmd/$$*/*.c) $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PACKAGE_LIBS)

$(BUILD)/test/%: $(BUILD)/obj/test/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(PACKAGE_LIBS)

clean:
	rm -rf $(BUILD)

.PHONY: all unit-tests clean
.SECONDARY:
.DELETE_ON_ERROR:

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
