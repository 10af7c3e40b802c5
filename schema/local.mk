dist_pkgdata_DATA = schema/protocol.schema.json
