# The two web pages. Each is joined into one file, which C includes as a list of bytes.

PAGE_DIR     := daemon/report/page
PAGE_SOURCES := $(wildcard $(addprefix $(PAGE_DIR)/*.,css js awk))

$(GEN)/%.html: $(PAGE_DIR)/%.html $(PAGE_SOURCES)
	$(call say,PAGE,$@)
	@mkdir -p $(@D)
	$(Q)awk -v folder=$(PAGE_DIR) -f $(PAGE_DIR)/inline.awk $< > $@

$(GEN)/%.html.inc: $(GEN)/%.html
	$(Q)od -An -v -tu1 $< | sed 's/[0-9]\+/&,/g' > $@

.PHONY: lint-pages
lint-all: lint-pages
lint-pages:
	$(Q)tsc --project $(PAGE_DIR)
	$(Q)NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE_DIR)

# Every test of the pages in both browsers. `make test` gives Firefox only a few.
.PHONY: test-pages
test-pages:
	@scripts/setup.sh build test
	@$(SUBMAKE) test-programs
	$(AS_ROOT) env EVERY_BROWSER=1 $(PYTHON) -B -m pytest tests/e2e/test_*page*.py $(PYTEST_FLAGS)
