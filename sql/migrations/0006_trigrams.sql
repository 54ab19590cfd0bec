-- Every run of three bytes in a text. A text can hold another only if it has all of that one's trigrams, which a
-- GIN index finds quickly. The extension pg_trgm does the same, but not every Postgres offers it.
CREATE FUNCTION state.trigrams(text) RETURNS bytea[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 1000 AS $$
DECLARE
    bytes bytea := convert_to($1, 'UTF8');
BEGIN
    RETURN ARRAY(SELECT substr(bytes, start, 3) FROM generate_series(1, length(bytes) - 2) start);
END $$;
