noinst_PROGRAMS += cache_demo
cache_demo_SOURCES = examples/cache_demo.c
cache_demo_LDADD =
