"""Knowledge graphs: training, removal, updates and questions."""
