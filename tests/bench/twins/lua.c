/* Lua: a table of tables, by string. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>

#include "twin.h"

#define KEYS (1 << 19)

static const char script[] =
	"local first, keys = ...\n"
	"collectgarbage('stop')\n"
	"local users = {}\n"
	"for key = first, first + keys - 1 do\n"
	"  users[string.format('user:%d', key)] = { visits = key, scores = { 1, 2, 3 } }\n"
	"end\n"
	"return function(key)\n"
	"  local user = users[string.format('user:%d', key)]\n"
	"  return user.visits + user.scores[2]\n"
	"end\n";
static lua_State *lua;

static struct draw build(void)
{
	lua = luaL_newstate();
	luaL_openlibs(lua);
	if (luaL_loadstring(lua, script))
		errx(1, "%s", lua_tostring(lua, -1));
	lua_pushinteger(lua, FIRST_KEY);
	lua_pushinteger(lua, KEYS);
	lua_call(lua, 2, 1);
	return (struct draw){ .keys = KEYS, .hot_keys = 128, .step = SCATTERED, .tail = 2 };
}

static uint64_t look_up(uint32_t key)
{
	uint64_t found;

	lua_pushvalue(lua, -1);
	lua_pushinteger(lua, key);
	lua_call(lua, 1, 1);
	found = lua_tointeger(lua, -1);
	lua_pop(lua, 1);
	return found;
}
