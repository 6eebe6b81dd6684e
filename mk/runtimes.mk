# `make test-runtimes`: every version of each runtime that can be installed, and real programs.

.PHONY: test-runtimes
test-runtimes:
	@scripts/setup.sh build test programs
	@$(SUBMAKE) test-programs $(BUILD)/npm/installed $(BUILD)/perls/plain/installed \
	    $(BUILD)/releases/bullseye/installed $(BUILD)/releases/trixie/installed \
	    JAVA_VERSIONS='8 11 17 21 22 23 24 25' NODE_VERSIONS='18 20 22 24 25 26' \
	    PHP_VERSIONS='7.4 8.0 8.1 8.5' RUBY_VERSIONS='3.1 3.2 3.3 3.4 4.0' \
	    PERL_VERSIONS='5.32 5.44' FREE_THREADED_VERSIONS='3.13 3.14'
	$(AS_ROOT) env ALL_RUNTIMES=1 $(PYTHON) -B -m pytest -n $(JOBS) $(PYTEST_FLAGS) \
	    $(wildcard $(patsubst %,tests/e2e/test_%*.py,java node php python script go_names dwarf_forms \
	    pgo incidents))

# The interpreters of Debian 11 and 13, each in a root of its own.
$(BUILD)/releases/bullseye/installed: PACKAGES := php7.4-cli
$(BUILD)/releases/trixie/installed: PACKAGES := php8.4-cli ruby3.3
$(BUILD)/releases/%/installed:
	$(call say,FETCH,$(@D))
	$(Q)scripts/unpack-packages.sh $* amd64 $(@D) base-files perl $(PACKAGES)
	$(Q)touch $@

# Nobody packages a Perl without threads.
$(BUILD)/perls/plain/installed:
	$(call say,BUILD,$(@D))
	$(Q)scripts/unpack-sources.sh trixie $(@D)-source perl
	$(Q)cd $(@D)-source/perl && \
	    { ./Configure -des -Dprefix=$(abspath $(@D)) -Doptimize=-O1 && $(MAKE) install.perl; } \
	    >$(abspath $(@D)).log 2>&1
	$(Q)rm -rf $(@D)-source && touch $@
