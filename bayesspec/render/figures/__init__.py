"""Pictures of a result. Importing any module here needs the extra `report`."""
