IF installed < {version} THEN
    EXECUTE $version_{version}$
{body}
    $version_{version}$;
    INSERT INTO aioqueue.migrations (version) VALUES ({version});
END IF;
