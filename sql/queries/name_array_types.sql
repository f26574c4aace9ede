-- Every array type that a query takes or returns, other than text[], which asyncpg knows.
SELECT NULL::bigint[], NULL::integer[], NULL::smallint[], NULL::float8[], NULL::boolean[]
