# The versions of Python that the tests profile, besides Debian's.

.PHONY: pythons
test-programs: pythons
pythons:
	$(Q)scripts/install-pythons.sh $(BUILD)/pythons
