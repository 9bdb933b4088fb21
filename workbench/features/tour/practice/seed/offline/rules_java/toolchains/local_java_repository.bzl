def local_java_repository(**_settings):
    pass
