-- Adds "merge burst" to darktable's actions on the selection. `burstfuse darktable` installs and updates this file.

local dt = require "darktable"

local PYTHON = "@PYTHON@"
local WINDOWS = dt.configuration.running_os == "windows"
local POLL_MS = 200

-- Only Python's path and our own file's pass through a shell. The pictures' names go in that file.
local function quoted(word)
  if WINDOWS then return '"' .. word .. '"' end
  return "'" .. word:gsub("'", "'\\''") .. "'"
end

local function from_hex(text)
  return (text:gsub("%x%x", function(byte) return string.char(tonumber(byte, 16)) end))
end

local function contents(path)
  local file <close> = io.open(path, "rb")
  return file and file:read("a") or ""
end

local function path_of(image)
  return image.path .. (WINDOWS and "\\" or "/") .. image.filename
end

-- Runs the merge behind a progress bar. Gives what it printed, and its complaints.
local function run(paths)
  local listing = ("%s/burstfuse-%x"):format(dt.configuration.cache_dir, math.random(0))
  local file = assert(io.open(listing, "wb"))
  file:write(table.concat(paths, "\0"), "\0")
  file:close()

  local out, err, running = listing .. ".out", listing .. ".err", true
  local bar = dt.gui.create_job(("merging %d frames"):format(#paths), true, function() os.remove(listing) end)
  dt.control.dispatch(function()
    local command = ("%s -P -m burstfuse darktable --merge %s >%s 2>%s"):format(
      quoted(PYTHON), quoted(listing), quoted(out), quoted(err))
    dt.control.execute(WINDOWS and quoted(command) or command)
    running = false
  end)
  while running and not dt.control.ending do
    dt.control.sleep(POLL_MS)
    bar.percent = tonumber(contents(out):match(".*progress (%S+)%s") or "0")
  end
  bar.valid = false

  local printed, complaints = contents(out), contents(err)
  for _, path in ipairs { listing, out, err } do os.remove(path) end
  return printed, complaints
end

-- Merges `images`, imports each DNG and puts it on top of a group with its frames. Gives the DNGs.
local function merge(images)
  local paths, versions, merged = {}, {}, {}
  for _, image in ipairs(images) do
    local path = path_of(image)
    if not versions[path] then versions[path], paths[#paths + 1] = {}, path end
    table.insert(versions[path], image)
  end
  if #paths == 0 then
    dt.print("select the frames of a burst first")
    return merged
  end
  table.sort(paths)

  local printed, complaints = run(paths)
  for output, frames in printed:gmatch("merged (%x+)([ %x]*)") do
    local dng = dt.database.import(from_hex(output))
    for frame in frames:gmatch("%x+") do
      for _, image in ipairs(versions[from_hex(frame)] or {}) do image:group_with(dng) end
    end
    dng:make_group_leader()
    merged[#merged + 1] = dng
  end

  local message = complaints:match("burstfuse: [^\r\n]*") or #merged == 0 and complaints:match("([^\r\n]+)%s*$")
  if message then dt.print_error(complaints) end
  message = message or merged[1] and "merged into " .. merged[1].filename or "the merge was cancelled"
  dt.print(message)
  return merged, message
end

if dt.configuration.has_gui then
  dt.gui.libs.image.register_action("burstfuse", "merge burst", function(_, images) merge(images) end,
    "merge the selected raws into one clean DNG with burstfuse")
  dt.register_event("burstfuse", "shortcut", function() merge(dt.gui.action_images) end, "merge burst")
end

return { merge = merge }
