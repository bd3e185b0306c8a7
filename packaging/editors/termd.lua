-- Opens Neovim's terminals in termd. Copy this file to ~/.config/nvim/plugin/.
--   :Termd [COMMAND]     a terminal that ends with this Neovim; a shell by default
--   :Termd! [COMMAND]    one that outlives it
--   :TermdAttach NAME    an existing terminal, by name or id

local function open(argv)
  vim.cmd("new")
  if vim.fn.has("nvim-0.11") == 1 then
    vim.fn.jobstart(argv, { term = true })
  else
    vim.fn.termopen(argv)
  end
  vim.cmd("startinsert")
end

vim.api.nvim_create_user_command("Termd", function(call)
  local argv = { "termctl", "run", "--attach" }
  if not call.bang then
    vim.list_extend(argv, { "--owner-pid", tostring(vim.fn.getpid()) })
  end
  if call.args ~= "" then
    vim.list_extend(argv, { "--", vim.env.SHELL or "sh", "-c", call.args })
  end
  open(argv)
end, { nargs = "*", bang = true, complete = "shellcmd" })

vim.api.nvim_create_user_command("TermdAttach", function(call)
  open({ "termctl", "attach", call.args })
end, { nargs = 1 })
