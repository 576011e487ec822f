# The run path lets the program find a library that isn't in one of the system's folders.
CFLAGS += -std=c99 $(shell pkg-config --cflags dunnock)
LDFLAGS += -Wl,-rpath,$(shell pkg-config --variable=libdir dunnock)
LDLIBS += $(shell pkg-config --libs dunnock)

best_class: best_class.c
