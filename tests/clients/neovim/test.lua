-- packaging/editors in a real Neovim, which this one drives. ../run starts the daemon and this file.

local scratch = assert(vim.env.SCRATCH, "run this through tests/clients/run")
local editors = vim.fn.fnamemodify("../../packaging/editors/", ":p")
vim.env.SHELL = "/bin/sh"

local function wait(what, holds)
  assert(vim.wait(30000, holds, 20), "timed out waiting until " .. what)
end

local function alive(pid)
  return vim.fn.isdirectory("/proc/" .. pid) == 1
end

local function open_editor()
  local argv = { "nvim", "--embed", "--headless", "--clean", "-n", "--cmd", "luafile " .. editors .. "termd.lua" }
  local job = vim.fn.jobstart(argv, { rpc = true, cwd = scratch })
  local editor = { pid = vim.fn.jobpid(job) }
  function editor.call(...)
    return vim.rpcrequest(job, ...)
  end
  function editor.type(line)
    editor.call("nvim_call_function", "chansend", { editor.call("nvim_eval", "&channel"), line .. "\r" })
  end
  function editor.shows(pattern)
    local found
    wait(pattern .. " shows", function()
      found = table.concat(editor.call("nvim_buf_get_lines", 0, 0, -1, false), "\n"):match(pattern)
      return found ~= nil
    end)
    return found
  end
  function editor.shell_pid()
    editor.shows("[$#]")
    editor.type("echo pid=$$.")
    return editor.shows("pid=(%d+)%.")
  end
  return editor
end

local function owner_of(pid)
  return vim.fn.json_decode(vim.fn.system({ "termctl", "who", "--pid", pid, "--json" })).terminal.id
end

local first = open_editor()
first.call("nvim_command", "Termd")
local own = first.shell_pid()
first.call("nvim_command", [[Termd! echo "pid=$$."; while read -r line; do echo "got $line"; done]])
local shared = first.shows("pid=(%d+)%.")
assert(owner_of(own) ~= owner_of(shared))

vim.loop.kill(first.pid, "sigkill")
wait(":Termd's shell ends with its Neovim", function()
  return not alive(own)
end)
assert(alive(shared), ":Termd! must outlive its Neovim")

local second = open_editor()
second.call("nvim_command", "TermdAttach " .. owner_of(shared))
assert(second.shows("pid=(%d+)%.") == shared)
second.type("hello")
second.shows("got hello")
print("ok: :Termd ends with Neovim, :Termd! outlives it, and :TermdAttach opens it again\n")

vim.cmd("qall!")
