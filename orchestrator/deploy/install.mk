# make install        into PREFIX (/usr/local), below DESTDIR; `make uninstall` takes it away
# make deb            the Debian package, in the build folder
# make test-install   installs both ways, in namespaces that vanish, and runs the main job
# make test-system    the package, the unit, cgroups, AppArmor and the image, in a QEMU guest (PARTS)
# make lint-package   lintian and systemd-analyze on the package

PREFIX ?= /usr/local
DEPLOY = orchestrator/deploy
MADE = $(BUILD)/deploy
ROOT = $(DESTDIR)$(PREFIX)
VERSION := $(shell sed -n 's/.*VITRINE_VERSION "\(.*\)"/\1/p' base/version.h)
DEB = $(BUILD)/vitrine_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb
MANUAL = $(wildcard docs/*.md docs/*.json docs/*/*.*)
COMPLETIONS = $(addprefix $(MADE)/,vitrine.bash vitrine.zsh vitrine.fish)

# Each is SOURCE:PLACE, with @PREFIX@ and @VERSION@ filled in on the way.
PLACED = $(MADE)/vitrine.1:share/man/man1/vitrine.1 \
	$(MADE)/vitrine.bash:share/bash-completion/completions/vitrine \
	$(MADE)/vitrine.zsh:share/zsh/site-functions/_vitrine \
	$(MADE)/vitrine.fish:share/fish/vendor_completions.d/vitrine.fish \
	$(MADE)/copyright:share/doc/vitrine/copyright \
	$(DEPLOY)/vitrine.service:lib/systemd/system/vitrine.service \
	$(DEPLOY)/vitrine.apparmor:share/vitrine/vitrine.apparmor \
	$(MADE)/vitrine-3.apparmor:share/vitrine/vitrine-3.apparmor \
	$(DEPLOY)/config.json:share/vitrine/config.json
INSTALLED = $(PROGRAMS) $(MANUAL) $(foreach pair,$(PLACED),$(firstword $(subst :, ,$(pair))))
CHECK_PREFIX = case '$(PREFIX)' in '' | [!/]* | *[!A-Za-z0-9/._+-]*) \
	echo 'PREFIX must be a full path of letters, digits and /._+-, such as /usr/local' >&2; exit 2;; esac

.PHONY: install uninstall deb test-install test-system lint-package lint-shell

$(MADE)/describe: $(BUILD)/objects/$(DEPLOY)/describe_main.o $(BUILD)/objects/modules.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LINKING) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(MADE)/vitrine.1: $(DEPLOY)/vitrine.1 $(MADE)/describe
	@$(MADE)/describe man <$< >$@

$(COMPLETIONS): $(MADE)/%: $(DEPLOY)/completion/% $(MADE)/describe
	@$(MADE)/describe shell <$< >$@

# AppArmor 3 knows no rule for user namespaces, which is all that the second profile is for.
$(MADE)/vitrine-3.apparmor: $(DEPLOY)/vitrine.apparmor
	@mkdir -p $(@D) && sed 's|abi/4.0|abi/3.0|; /^  userns,/d; /^}/q' $< >$@

$(MADE)/copyright: $(DEPLOY)/write-copyright LICENSE $(CONSOLE)/node_modules/.for-build
	@mkdir -p $(@D) && $< >$@

# The programs find each other in their one folder. `install` replaces a file rather than write
# into it, so a running server is not harmed.
install: $(INSTALLED)
	@$(CHECK_PREFIX)
	@set -e; umask 022; \
	mkdir -p "$(ROOT)/bin" "$(ROOT)/libexec/vitrine"; \
	install -m 755 $(PROGRAMS) "$(ROOT)/libexec/vitrine"; \
	ln -sf ../libexec/vitrine/vitrine "$(ROOT)/bin/vitrine"; \
	for page in $(MANUAL:docs/%=%); do \
		install -D -m 644 docs/$$page "$(ROOT)/share/doc/vitrine/$$page"; \
	done; \
	for pair in $(PLACED); do \
		install -D -m 644 $${pair%:*} "$(ROOT)/$${pair#*:}"; \
		sed -i 's|@PREFIX@|$(PREFIX)|g; s|@VERSION@|$(VERSION)|g' "$(ROOT)/$${pair#*:}"; \
	done
	@echo "Installed $(ROOT)/bin/vitrine"

uninstall:
	@$(CHECK_PREFIX)
	@set -e; for pair in $(PLACED); do rm -f "$(ROOT)/$${pair#*:}"; done
	@rm -rf "$(ROOT)/bin/vitrine" "$(ROOT)/libexec/vitrine" "$(ROOT)/share/vitrine" \
		"$(ROOT)/share/doc/vitrine"
	@echo "Removed Vitrine from $(ROOT). Settings and data folders stay."

deb: $(DEB)
$(DEB): $(INSTALLED) $(DEPLOY)/install.mk $(wildcard $(DEPLOY)/debian/*)
	@rm -rf $(MADE)/package
	@MAKEFLAGS= $(MAKE) install BUILD=$(BUILD) INSTALL_PACKAGES=true PREFIX=/usr DESTDIR=$(MADE)/package/debian/vitrine >/dev/null
	@$(DEPLOY)/debian/pack $(MADE)/package $(VERSION) $(abspath $@)

test-install: $(DEB) $(NODE_READY)
	@tests/install/run $(abspath $(BUILD) $(DEB))

test-system: $(DEB) $(NODE_READY)
	@$(INSTALL_PACKAGES) system
	@VITRINE_BIN=$(abspath $(BUILD))/vitrine tests/system/run $(abspath $(BUILD)/system $(DEB)) $(PARTS)

lint: lint-shell
lint-shell: | packages
	shellcheck .ci/run $(addprefix tests/,install/run fuzz/run clients/run fleet/run bench/run \
		bench/without-capabilities fleet/cluster/run \
		$(addprefix system/,run bootstrap make-guest make-image make-release)) \
		$(addprefix $(DEPLOY)/,install-packages write-copyright haproxy/start-balancer \
		completion/vitrine.bash debian/pack debian/postinst debian/prerm debian/postrm)

lint-package: $(DEB)
	@$(INSTALL_PACKAGES) package
	lintian --allow-root --fail-on error,warning $(DEB)
	systemd-analyze security --offline=true --threshold=41 \
		$(MADE)/package/debian/vitrine/usr/lib/systemd/system/vitrine.service
