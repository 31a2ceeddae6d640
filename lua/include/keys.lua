-- The key layout. redis_store/storage/keys.py is its Python twin; docs/storage.md explains it.
--
-- Every script declares one key: the prefix of its partition. That key never exists, so while
-- the slot migrates the server redirects the call before the script starts, never half way.
local PARTITION = KEYS[1]
local EXPIRY, STRANDED, CLOSED_RUNS =
  PARTITION .. 'expiry', PARTITION .. 'stranded', PARTITION .. 'closed'

-- No UTF-8 text holds this byte, so it can end a user's text.
local END = '\255'
local TENANT_WIDTH = 16

local tenants = {}

local function tenant_of(fingerprint)
  local tenant = tenants[fingerprint]
  if not tenant then
    local prefix = PARTITION .. fingerprint .. ':'
    tenant = {
      id = fingerprint, prefix = prefix, rows = prefix .. 'row:', requests = prefix .. 'requests',
    }
    tenants[fingerprint] = tenant
  end
  return tenant
end

-- A member of a partition's index names its tenant first. Returns the tenant and the rest.
local function split_tenant(member)
  return tenant_of(string.sub(member, 1, TENANT_WIDTH)), string.sub(member, TENANT_WIDTH + 1)
end

-- `name` is one of the fixed names in docs/storage.md. `id` always comes last, so it stays text.
local function tenant_key(tenant, name, id)
  return id and tenant.prefix .. name .. ':' .. id or tenant.prefix .. name
end

local function partition_key(name)
  return PARTITION .. name
end
