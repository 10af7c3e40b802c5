/* CPython: a dict of objects, by string. */
#include <Python.h>

#include "twin.h"

#define KEYS (1 << 20)

static const char script[] =
	"import gc\n"
	"gc.disable()\n"
	"class User:\n"
	"    def __init__(self, key):\n"
	"        self.visits = key + 1\n"
	"        self.city = str(key)\n"
	"users = {f'user:{key}': User(key) for key in range(first, first + keys)}\n"
	"def look_up(key):\n"
	"    user = users[f'user:{key}']\n"
	"    return user.visits + len(user.city.upper())\n";
static PyObject *function;

static struct draw build(void)
{
	PyObject *globals;

	Py_Initialize();
	globals = Py_BuildValue("{sisiss}", "first", FIRST_KEY, "keys", KEYS, "__name__", "twin");
	if (!PyRun_String(script, Py_file_input, globals, globals)) {
		PyErr_Print();
		exit(1);
	}
	function = PyDict_GetItemString(globals, "look_up");
	return { .keys = KEYS, .hot_keys = 128, .step = SCATTERED, .tail = 3 };
}

static uint64_t look_up(uint32_t key)
{
	PyObject *argument = PyLong_FromLong(key);
	PyObject *result = PyObject_CallOneArg(function, argument);
	uint64_t found = PyLong_AsLong(result);

	Py_DECREF(argument);
	Py_DECREF(result);
	return found;
}
